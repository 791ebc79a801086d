#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace stowtable::formats {

// A buffered file that appears only when published, compressed if its name ends
// in .gz, .bz2, .xz or .zst; or standard output, for "-".
class Output {
 public:
  // `go_on` is asked before each write to standard output, whose reader may
  // stall; false cancels.
  static absl::StatusOr<Output> Create(const std::string& path,
                                       std::function<bool()> go_on);
  Output(Output&&) noexcept;
  ~Output();

  absl::Status Write(std::string_view bytes);
  // Adds an LF. INVALID_ARGUMENT if the line is too long to import.
  absl::Status WriteLine(std::string_view line);
  // Whether nothing has been written.
  bool empty() const { return empty_; }

  // Writes the rest and syncs. Apart from Publish, so that a pair of files can
  // both be complete before either appears.
  absl::Status Finish();
  absl::Status Publish();

 private:
  class Compressor;
  Output();
  absl::Status Flush(bool last);

  std::optional<PendingFile> file_;  // unset for standard output
  std::unique_ptr<Compressor> compressor_;
  std::string buffer_;
  std::function<bool()> go_on_;
  bool empty_ = true;
  bool is_one_line_with_cr_ = false;
};

}  // namespace stowtable::formats
