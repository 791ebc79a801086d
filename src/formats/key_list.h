// Keys for rows that have none.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "formats/bytes/source.h"
#include "formats/row_sink.h"

namespace stowtable::formats {

// The tokens of a vocabulary in id order, the elements of an npy array, or else
// row numbers. They run on from one shard to the next.
class KeyList {
 public:
  class File;

  // `path` is empty for row numbers. `array` chooses within an .npz.
  static absl::StatusOr<KeyList> Open(Sources& sources, const std::string& path,
                                      const std::string& array,
                                      const ImportOptions& options,
                                      const RowSink& sink);
  KeyList(KeyList&&) noexcept;
  ~KeyList();

  DType dtype() const;
  // Gives the sink's next row its key. False for a row that has none, which is
  // to be left out. Errors name the file and line of the key.
  absl::StatusOr<bool> Next(RowSink& sink);
  // Adds that row. It counts as coming from where its key did.
  absl::Status Add(RowSink& sink, int64_t line_or_row) const;
  // INVALID_ARGUMENT if keys are left over, or rows were without leave.
  absl::Status Finish();

 private:
  KeyList();

  std::unique_ptr<File> file_;
  std::string name_;
  bool allow_extra_rows_ = false;
  int64_t rows_ = 0;
  int64_t used_ = 0;
  int64_t place_ = 0;
};

// In words, a place that KeyList::Add gave to the sink.
std::string PlaceAmongKeys(int64_t place, const std::string& path);

}  // namespace stowtable::formats
