// The command without Python. pip installs src/python/_stowtable_command.py.

#include "run.h"

int main(int argc, char** argv) {
  return stowtable::cli::Run({argv + 1, argv + argc});
}
