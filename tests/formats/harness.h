// What the tests of file formats share.

#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "stowtable/formats.h"
#include "support/support.h"

// Expects that a result of Read, or of Import below, is an error with this
// text.
#define EXPECT_REFUSED(result, text) \
  EXPECT_TRUE(::stowtable::test::IsRefusal(result, text))

namespace stowtable::test {

// Reads these bytes as a file named "input", with no store, and gives the type
// and the rows in the file's order: "string -> float32[2]: a=[1.0, 2.0] b=...",
// or "error: " and the message. `keys` is the content of a --keys file.
std::string Read(Format format, std::string_view bytes,
                 ImportOptions options = {},
                 std::optional<std::string_view> keys = {});
testing::AssertionResult IsRefusal(const std::string& result,
                                   std::string_view text);

struct Content {
  Array keys;
  Array values;
  bool operator==(const Content&) const = default;
};
Content ContentOf(const AnyTable& table);
// As Read gives it, in key order.
std::string Show(const AnyTable& table);

std::string Gzip(std::string_view bytes);
// `ending` is .zip, .tar, or for one member .bz2, .xz or .zst.
using Members = std::vector<std::pair<std::string, std::string>>;
std::string Pack(const std::string& ending, const Members& members);
std::string NpyWithHeader(const std::string& header);
std::string Npy(std::string_view descr, std::string_view shape,
                std::string_view data, bool fortran = false);
std::string Repeat(std::string_view text, size_t times);

template <typename T>
std::string Bytes(std::initializer_list<T> numbers) {
  return {reinterpret_cast<const char*>(numbers.begin()),
          numbers.size() * sizeof(T)};
}

class WithStore : public testing::Test {
 protected:
  // Writes a file in the test's folder and returns its path.
  std::string File(std::string_view name, std::string_view bytes) const;
  // Into the table "t". Gives what Show or Read would.
  std::string Import(const std::vector<std::string>& paths,
                     const ImportOptions& options = {}) const;
  // A table with a new name.
  AnyTable Fill(Elements keys, Elements values, const Shape& value_shape = {},
                const Shape& key_shape = {});

  TempDir dir_;
  TempDir store_dir_;
  Store store_ = Must(Store::Open(store_dir_ / "store",
                                  {.durability = Durability::kProcessCrash}));
  int tables_ = 0;
};

}  // namespace stowtable::test
