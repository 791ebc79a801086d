#include "formats/bytes/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/status.h"

namespace stowtable::formats {
namespace {

constexpr size_t kGzipReadBytes = size_t{64} << 10;

// Not gzread, which cannot start on bytes already taken from a pipe, and passes
// over whatever follows a damaged member.
class GzipDecoder final : public Decoder {
 public:
  explicit GzipDecoder(Input packed) : packed_(std::move(packed)) {
    constexpr int kGzipWindow = MAX_WBITS + 16;
    if (inflateInit2(&stream_, kGzipWindow) != Z_OK) throw std::bad_alloc();
  }
  GzipDecoder(const GzipDecoder&) = delete;
  GzipDecoder& operator=(const GzipDecoder&) = delete;
  ~GzipDecoder() override { inflateEnd(&stream_); }

  absl::StatusOr<size_t> Read(char* out, size_t size) override {
    stream_.next_out = reinterpret_cast<Bytef*>(out);
    stream_.avail_out = size;
    while (stream_.avail_out == size) {
      if (left_.empty()) {
        ASSIGN_OR_RETURN(left_, packed_.Peek(kGzipReadBytes));
      }
      if (between_members_ && (left_.empty() || left_[0] == '\0')) {
        RETURN_IF_ERROR(ExpectOnlyPadding(packed_, "gzip data"));
        left_ = {};
        break;
      }
      if (left_.empty()) return Invalid("the gzip data is cut short");
      RETURN_IF_ERROR(Inflate());
    }
    return size - stream_.avail_out;
  }

 private:
  absl::Status Inflate() {
    stream_.next_in = reinterpret_cast<const Bytef*>(left_.data());
    stream_.avail_in = left_.size();
    const int result = inflate(&stream_, Z_NO_FLUSH);
    const size_t used = left_.size() - stream_.avail_in;
    packed_.Consume(used);
    left_.remove_prefix(used);
    between_members_ = result == Z_STREAM_END;
    if (between_members_) inflateReset(&stream_);
    if (between_members_ || result == Z_OK) return absl::OkStatus();
    return Invalid("the gzip data is damaged: {}",
                   stream_.msg != nullptr ? stream_.msg : zError(result));
  }

  Input packed_;
  std::string_view left_;  // of what was last peeked
  z_stream stream_{};
  bool between_members_ = false;
};

}  // namespace

std::unique_ptr<Decoder> NewGzipDecoder(Input packed) {
  return std::make_unique<GzipDecoder>(std::move(packed));
}

absl::Status ExpectOnlyPadding(Input& packed, std::string_view packing) {
  while (true) {
    ASSIGN_OR_RETURN(const std::string_view bytes, packed.Take(kGzipReadBytes));
    if (bytes.empty()) return absl::OkStatus();
    if (bytes.find_first_not_of('\0') != std::string_view::npos) {
      return Invalid("the {} is damaged: other bytes follow its end", packing);
    }
  }
}

}  // namespace stowtable::formats
