// One file read from start to end.
//
// An import has three stages. This folder opens bytes, records/ cuts them into
// lines, rows and tokens, and cell.h reads a piece of text as a key or value.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/bytes/source.h"

namespace stowtable::formats {

// For messages: the path, safe on a terminal, or "standard input".
std::string InputName(const std::string& path);

// Puts `place` before a complaint about the input. Other errors, which concern
// the disk or the store, pass unchanged.
absl::Status Blame(std::string_view place, const absl::Status& status);
absl::Status BlameLine(int64_t line, const absl::Status& status);

// INVALID_ARGUMENT if that many `bytes` are too many to come of `packed_bytes`.
absl::Status CheckExpansion(uint64_t bytes, uint64_t packed_bytes);

// Undoes one compression or archive.
class Decoder {
 public:
  virtual ~Decoder() = default;
  // Some bytes, or none at the end.
  virtual absl::StatusOr<size_t> Read(char* out, size_t size) = 0;
};

// Bytes that can be read in any order: part of a source, or a scratch copy.
struct Stretch {
  std::shared_ptr<const File> file;
  uint64_t start = 0;
  uint64_t size = 0;
};

// The buffer grows only as bytes arrive, so a size that a header claims costs
// nothing. A view that one call returns lasts until the next.
class Input {
 public:
  // The bytes as they are stored. OpenUnpacked, in unpack.h, looks inside them.
  static absl::StatusOr<Input> Open(Sources& sources, const std::string& path);
  // What `decoder` makes of an input of `source`.
  Input(std::shared_ptr<Source> source, std::unique_ptr<Decoder> decoder,
        std::string name);

  // The next `size` bytes, or all that are left.
  absl::StatusOr<std::string_view> Peek(size_t size);
  absl::StatusOr<std::string_view> Take(size_t size);
  // The same, but ending with the first of `lasts` if there is one.
  absl::StatusOr<std::string_view> PeekThrough(std::string_view lasts,
                                               size_t size);
  // Passes over `size` bytes, or all that are left, and says how many.
  absl::StatusOr<uint64_t> Skip(uint64_t size);
  // The same, keeping them at hand. All but a plain file is copied for that.
  absl::StatusOr<Stretch> TakeStretch(uint64_t size);
  // Passes over bytes that Peek has returned.
  void Consume(size_t size) {
    begin_ += size;
    offset_ += size;
  }
  // Bytes passed so far.
  uint64_t offset() const { return offset_; }

  const std::shared_ptr<Source>& source() const { return source_; }
  // Whether these bytes are those of a regular file.
  bool is_plain_file() const { return source_->size() && !decoder_; }
  // The path, or within an archive that of the member.
  const std::string& name() const { return name_; }

  // A complaint about packed content may be a symptom of damage, or of an
  // archive whose first file is not the data. Both show only further on, so
  // this reads a little further, and prefers what it finds there.
  absl::Status Diagnose(const absl::Status& complaint);

 private:
  std::string_view buffered() const {
    return {buffer_.data() + begin_, end_ - begin_};
  }
  // Adds to the buffer; false at the end.
  absl::StatusOr<bool> Fill();

  std::shared_ptr<Source> source_;
  std::unique_ptr<Decoder> decoder_;
  std::string name_;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t offset_ = 0;
  bool ended_ = false;
  absl::Status failure_;
};

}  // namespace stowtable::formats
