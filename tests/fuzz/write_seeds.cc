// Puts a target's seeds into the corpus folder named on libFuzzer's command
// line, so that an empty folder will do.

#include <filesystem>
#include <string>

#include "fuzz/fuzz.h"
#include "support/support.h"

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (int i = 1; i < *argc; ++i) {
    const std::string folder = (*argv)[i];
    if (!std::filesystem::is_directory(folder)) continue;
    int number = 0;
    for (const std::string& seed : stowtable::test::FuzzSeeds()) {
      stowtable::test::WriteFile(folder + "/seed-" + std::to_string(++number),
                                 seed);
    }
    break;
  }
  return 0;
}
