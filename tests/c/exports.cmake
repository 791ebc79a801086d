# Fails unless LIBRARY exports the functions of HEADER and nothing else.

execute_process(
  COMMAND "${NM}" --dynamic --defined-only --format=just-symbols "${LIBRARY}"
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "@[^\n]*" "" symbols "${symbols}")
string(REGEX MATCHALL "[^\n]+" exported "${symbols}")
# Some linkers also list the version nodes.
list(FILTER exported EXCLUDE REGEX "^STOWTABLE_[0-9.]+$")

file(READ "${HEADER}" header)
string(REGEX MATCHALL "stowtable_[a-z0-9_]+\\(" declared "${header}")
string(REPLACE "(" "" declared "${declared}")

set(extra ${exported})
list(REMOVE_ITEM extra ${declared})
set(missing ${declared})
list(REMOVE_ITEM missing ${exported})
if(extra OR missing OR NOT declared)
  message(FATAL_ERROR "not declared: ${extra}\nnot exported: ${missing}")
endif()
