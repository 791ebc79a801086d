// Callbacks as a careless C++ caller might write them, for callbacks_test.c.

#include <stdexcept>

extern "C" void Throw(int standard) {
  if (standard != 0) throw std::runtime_error("oops");
  throw standard;
}
