#include "recovery/store_file.h"

#include <fcntl.h>

#include <array>
#include <vector>

#include "base/bytes.h"
#include "base/file.h"
#include "base/hash.h"
#include "schema/flat.h"
#include "store_generated.h"

namespace stowtable {
namespace {

constexpr std::array<char, 8> kStoreMagic = {'S', 'T', 'O', 'W',
                                             'S', 'T', 'O', 'R'};

// The same in every version. The body follows, and then the hash of both.
struct StoreFileHeader {
  std::array<char, 8> magic = kStoreMagic;
  uint32_t version = kStoreFormatVersion;
  uint32_t features = 0;  // a reader must understand every bit that is set
};

StatusOr<std::string> ReadStoreFileBody(const std::string& path,
                                        StoreFileHeader& header) {
  ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  if (size < sizeof header + sizeof(uint64_t) || size > kMaxBatchBytes) {
    return DataLoss("{} has the wrong size", path);
  }
  std::string bytes(size, '\0');
  RETURN_IF_ERROR(file.ReadAt(0, bytes.data(), size));
  const auto hashed =
      std::string_view(bytes).substr(0, size - sizeof(uint64_t));
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  if (header.magic != kStoreMagic || !bytes.ends_with(BytesOf(Hash(hashed)))) {
    return DataLoss("{} is damaged", path);
  }
  if (header.version == 0 || header.version > kStoreFormatVersion ||
      header.features != 0) {
    return Error(
        Code::kUnimplemented,
        "{} has store format version {} with features {:#x}; this "
        "release reads versions 1 to {}, so it needs a newer stowtable",
        path, header.version, header.features, kStoreFormatVersion);
  }
  return std::string(hashed.substr(sizeof header));
}

}  // namespace

StatusOr<StoreFile> ReadStoreFile(const std::string& path) {
  StoreFileHeader header;
  ASSIGN_OR_RETURN(const std::string body, ReadStoreFileBody(path, header));
  const auto* stored = flat::Root<fb::StoreFile>(body);
  if (stored == nullptr || stored->floors() == nullptr ||
      stored->phase() > fb::Phase::MAX) {
    return DataLoss("{} is malformed", path);
  }
  StoreFile store_file{stored->id(),
                       static_cast<StoreFile::Phase>(stored->phase()),
                       std::string(flat::Bytes(stored->set_aside())),
                       std::string(flat::Bytes(stored->snapshot_folder())),
                       stored->catalog_version()};
  store_file.version = header.version;
  store_file.feed_folder = flat::Bytes(stored->feed_folder());
  if (store_file.set_aside.find('/') != std::string::npos) {
    return DataLoss("{} is malformed", path);
  }
  for (const fb::Floor* floor : *stored->floors()) {
    const TableName name{std::string(flat::Bytes(floor->container())),
                         std::string(flat::Bytes(floor->shared_name())),
                         static_cast<Namespace>(floor->space())};
    store_file.floors[name] = {floor->generation(), floor->number(),
                               floor->counter()};
  }
  return store_file;
}

Status WriteStoreFile(const std::string& path, const StoreFile& store_file) {
  flat::Builder out;
  std::vector<flatbuffers::Offset<fb::Floor>> list;
  for (const auto& [name, floor] : store_file.floors) {
    const auto container = flat::AddBytes(out, name.container);
    const auto shared_name = flat::AddBytes(out, name.shared_name);
    list.push_back(fb::CreateFloor(out, static_cast<uint8_t>(name.space),
                                   container, shared_name, floor.generation,
                                   floor.number, floor.counter));
  }
  const auto floors = out.CreateVector(list);
  const auto set_aside = flat::AddBytes(out, store_file.set_aside);
  const auto folder = flat::AddBytes(out, store_file.snapshot_folder);
  const auto feed = flat::AddBytes(out, store_file.feed_folder);
  std::string bytes(BytesOf(StoreFileHeader{.version = store_file.version}));
  bytes += flat::Finish(
      out, fb::CreateStoreFile(
               out, store_file.id, static_cast<fb::Phase>(store_file.phase),
               set_aside, folder, store_file.catalog_version, floors, feed));
  bytes += BytesOf(Hash(bytes));
  ASSIGN_OR_RETURN(PendingFile pending, PendingFile::Create(path));
  RETURN_IF_ERROR(pending.file().Write(bytes));
  return pending.Publish();
}

}  // namespace stowtable
