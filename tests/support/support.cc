#include "support/support.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "base/status.h"

namespace stowtable::test {

testing::AssertionResult IsOk(const absl::Status& status) {
  if (status.ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << status.ToString();
}

testing::AssertionResult IsError(const absl::Status& status,
                                 absl::StatusCode code, std::string_view text) {
  if (status.code() == code &&
      Message(status).find(text) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "wanted " << absl::StatusCodeToString(code) << " with \"" << text
         << "\", got " << status.ToString();
}

TempDir::TempDir() : path_(testing::TempDir() + "stowtable-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) {
    throw std::runtime_error("cannot create " + path_);
  }
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

uint64_t Seed() {
  const char* text = std::getenv("STOWTABLE_SEED");
  const uint64_t seed = text != nullptr ? std::stoull(text) : 1;
  std::cout << "STOWTABLE_SEED=" << seed << std::endl;
  return seed;
}

std::string SourcePath(std::string_view relative) {
  return STOWTABLE_SOURCE_DIR "/" + std::string(relative);
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void WriteFile(const std::string& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + path);
  }
}

}  // namespace stowtable::test
