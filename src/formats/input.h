// One file read from start to end, as bytes or as lines, with gzip undone.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/source.h"

namespace stowtable::formats {

// For messages: the path, safe on a terminal, or "standard input".
std::string InputName(const std::string& path);

// Puts `place` before a complaint about the input. Other errors, which concern
// the disk or the store, pass unchanged.
absl::Status Blame(std::string_view place, const absl::Status& status);
absl::Status BlameLine(int64_t line, const absl::Status& status);

// Whether a text file that began with these bytes would be taken for something
// else, or lose them as a byte-order mark.
bool IsMisleadingStart(std::string_view start);

// The buffer grows only as bytes arrive, so a size that a header claims costs
// nothing. A view that one call returns lasts until the next.
class Input {
 public:
  enum class Gzip { kDetect, kNever };
  static absl::StatusOr<Input> Open(Sources& sources, const std::string& path,
                                    Gzip gzip = Gzip::kDetect);
  Input(Input&&) noexcept;
  ~Input();

  // The next `size` bytes, or all that are left.
  absl::StatusOr<std::string_view> Peek(size_t size);
  absl::StatusOr<std::string_view> Take(size_t size);
  // The same, but ending with the first `last` if there is one.
  absl::StatusOr<std::string_view> PeekThrough(char last, size_t size);
  // Passes over `size` bytes, or all that are left, and says how many.
  absl::StatusOr<uint64_t> Skip(uint64_t size);
  // Bytes passed so far.
  uint64_t offset() const { return offset_; }
  // The file, if its bytes are these bytes and can be read in any order.
  Source* seekable() const;

  // Refuses, by name, archives, UTF-16 and other kinds of file that are not
  // read here.
  absl::Status RefuseForeign();
  // The next line without its LF or CRLF, or nothing at the end. The first is
  // checked by RefuseForeign, and loses a UTF-8 byte-order mark.
  absl::StatusOr<std::optional<std::string_view>> NextLine();
  // Of the line last returned: its number, from 1, and its ending.
  int64_t line() const { return line_; }
  std::string_view line_ending() const { return crlf_ ? "\r\n" : "\n"; }

 private:
  class Inflater;
  explicit Input(std::shared_ptr<Source> source);
  std::string_view buffered() const {
    return {buffer_.data() + begin_, end_ - begin_};
  }
  void Consume(size_t size);
  // Adds to the buffer; false at the end.
  absl::StatusOr<bool> Fill();

  std::shared_ptr<Source> source_;
  std::unique_ptr<Inflater> inflater_;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t offset_ = 0;
  bool ended_ = false;
  int64_t line_ = 0;
  bool crlf_ = false;
};

}  // namespace stowtable::formats
