#include "snapshot/block_reader.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/bytes.h"
#include "base/interrupt.h"

namespace stowtable::snapshot {
namespace {

// Without O_NONBLOCK, a named pipe would hang the open.
constexpr int kReadFlags = O_RDONLY | O_NONBLOCK;

StatusOr<Header> HeaderOf(const File& file, struct stat& info) {
  const std::string& path = file.path();
  if (::fstat(file.fd(), &info) != 0) return ErrnoError(errno, "examine", path);
  if (!S_ISREG(info.st_mode)) {
    return Invalid("{} is not a snapshot, nor even a regular file", path);
  }
  Header header;
  const size_t size = std::min<uint64_t>(info.st_size, sizeof header);
  RETURN_IF_ERROR(file.ReadAt(0, reinterpret_cast<char*>(&header), size));
  if (std::string_view(header.magic.data(), header.magic.size()) != kMagic) {
    return DataLoss("{} is not a snapshot, or its start is damaged", path);
  }
  if (size < sizeof header || header.checksum != HeaderChecksum(header) ||
      header.version == 0) {
    return DataLoss("{} has a damaged header", path);
  }
  return header;
}

}  // namespace

StatusOr<Header> ReadHeader(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, File::Open(path, kReadFlags));
  struct stat info {};
  return HeaderOf(file, info);
}

StatusOr<std::shared_ptr<const BlockReader>> BlockReader::Open(
    const std::string& path) {
  ASSIGN_OR_RETURN(File file, File::Open(path, kReadFlags));
  auto reader = std::make_shared<BlockReader>(std::move(file));
  ASSIGN_OR_RETURN(reader->header_, HeaderOf(reader->file_, reader->info_));
  const Header& header = reader->header_;
  if (header.version > kVersion) {
    return Error(Code::kUnimplemented,
                 "{} has snapshot format version {}, and this release reads "
                 "only up to version {}",
                 path, header.version, kVersion);
  }
  if (const uint64_t unknown = header.features & ~kKnownFeatures) {
    return Error(Code::kUnimplemented,
                 "{} needs snapshot features {:#x}, which come from a newer "
                 "release",
                 path, unknown);
  }
  void* const mapping = ::mmap(nullptr, reader->size(), PROT_READ, MAP_SHARED,
                               reader->file_.fd(), 0);
  if (mapping == MAP_FAILED) return ErrnoError(errno, "map", path);
  reader->mapping_ = mapping;
  return reader;
}

BlockReader::~BlockReader() {
  if (mapping_ != nullptr) ::munmap(mapping_, size());
}

bool BlockReader::IsAt(const std::string& path) const {
  return FileId::At(path).value_or(FileId()) ==
         FileId{info_.st_dev, info_.st_ino};
}

StatusOr<Extent> BlockReader::FindTrailer() const {
  Footer footer;
  RETURN_IF_ERROR(file_.ReadAt(
      size() - sizeof footer, reinterpret_cast<char*>(&footer), sizeof footer));
  if (size() % kBlockAlignment != 0 || footer.kind != BlockKind::kTrailer ||
      footer.size > kMaxTrailerBytes ||
      BlockBytes(footer.size) > size() - sizeof(Header)) {
    return DataLoss("{} is cut short, or its end is damaged", path());
  }
  return Extent{size() - BlockBytes(footer.size), footer.size};
}

Status BlockReader::CheckEnds() const {
  struct stat info {};
  RETURN_IF_ERROR(HeaderOf(file_, info).status());
  ASSIGN_OR_RETURN(const Extent trailer, FindTrailer());
  std::vector<char> buffer;
  return Read(trailer, BlockKind::kTrailer, buffer).status();
}

StatusOr<std::string_view> BlockReader::Map(const Extent& block,
                                            BlockKind kind) const {
  RETURN_IF_ERROR(CheckBounds(block));
  // Touching a page that the file has lost would raise SIGBUS.
  ASSIGN_OR_RETURN(const uint64_t size_now, file_.Size());
  if (size_now < block.end()) {
    return DataLoss("{} was cut short while it was open", path());
  }
  return Check(static_cast<const char*>(mapping_) + block.offset, block, kind);
}

StatusOr<std::string_view> BlockReader::Read(const Extent& block,
                                             BlockKind kind,
                                             std::vector<char>& buffer) const {
  RETURN_IF_ERROR(CheckBounds(block));
  RETURN_IF_ERROR(ReadUnchecked(block.offset, block.end(), buffer));
  return Check(buffer.data(), block, kind);
}

Status BlockReader::ReadUnchecked(uint64_t begin, uint64_t end,
                                  std::vector<char>& buffer) const {
  CheckInterrupt();
  if (buffer.size() < end - begin) buffer = std::vector<char>(end - begin);
  return file_.ReadAt(begin, buffer.data(), end - begin);
}

StatusOr<std::string_view> BlockReader::Check(const char* bytes,
                                              const Extent& block,
                                              BlockKind kind) const {
  const std::string_view whole(bytes, BlockBytes(block.size));
  const auto footer = Load<Footer>(bytes + whole.size() - sizeof(Footer));
  if (footer.checksum != BlockChecksum(whole, header_.salt, block.offset)) {
    return Damage(block.offset, "a block fails its checksum");
  }
  if (footer.size != block.size ||
      (footer.kind != kind && kind != BlockKind::kSkippable)) {
    return Damage(block.offset, "a block is not the one expected");
  }
  return whole.substr(0, block.size);
}

Status BlockReader::Damage(uint64_t offset, std::string_view what) const {
  return DataLoss("{} is damaged at byte {}: {}", path(), offset, what);
}

Status BlockReader::CheckBounds(const Extent& block) const {
  if (block.size > kMaxPayloadBytes || block.offset > size() ||
      block.end() > size() || block.offset % kBlockAlignment != 0) {
    return Damage(block.offset, "a block does not fit the file");
  }
  return OkStatus();
}

}  // namespace stowtable::snapshot
