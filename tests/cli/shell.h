// Running the built programs as a user would: from a shell, in an empty folder.

#pragma once

#include <sys/types.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "support/support.h"

namespace stowtable::test {

using Json = nlohmann::json;

struct Exit {
  int status = 0;  // or minus the signal that ended it
  std::string out;
  std::string err;
};

// A bash script, with the built programs on its PATH and a pipe for its input.
// One that is to get signals should exec its program.
class Process {
 public:
  enum class Errors { kToPipe, kToTerminal };

  Process(const std::string& folder, const std::string& script,
          Errors errors = Errors::kToPipe);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void Feed(std::string_view input) const;
  void Signal(int signal) const;
  // These throw if what they wait for has not come within a minute.
  void AwaitOutput(std::string_view text);
  void AwaitErrors(std::string_view text);
  // With the input left open.
  Exit AwaitExit();
  // Ends the input first.
  Exit Finish();

 private:
  void Await(const std::function<bool()>& done);

  pid_t pid_ = -1;
  int in_ = -1;
  int out_ = -1;
  int err_ = -1;
  Exit exit_;
};

class ShellTest : public testing::Test {
 protected:
  Exit Sh(const std::string& script) const;
  // The output of a script that must succeed, with nothing on standard error.
  std::string Out(const std::string& script) const;
  Json JsonOut(const std::string& script) const;
  // Whether the script exits with `status`, and its errors contain `text`.
  testing::AssertionResult Fails(const std::string& script,
                                 std::string_view text, int status = 1) const;
  void Write(std::string_view name, std::string_view bytes) const;
  // The store "data", with the table "words": harbour [1, 2], ferry [3, 4].
  void MakeWords() const;

  TempDir folder_;
};

testing::AssertionResult Has(std::string_view text, std::string_view part);

}  // namespace stowtable::test
