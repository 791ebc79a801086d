#include "storage/rocks/ingestion.h"

#include <rocksdb/sst_file_writer.h>
#include <unistd.h>

#include <bit>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/hash.h"
#include "storage/rocks/settings.h"

namespace stowtable {

Ingestion::Ingestion(Database::OpenGuard open, const Family& family)
    : open_(std::move(open)), family_(family) {}

Ingestion::~Ingestion() {
  writer_.reset();
  RemoveFiles();
}

void Ingestion::RemoveFiles() {
  for (const std::string& path : paths_) ::unlink(path.c_str());
  paths_.clear();
}

Status Ingestion::Begin(const rocksdb::ColumnFamilyOptions& options) {
  const RocksSettings& settings = open_->settings();
  auto writer = std::make_unique<rocksdb::SstFileWriter>(
      rocksdb::EnvOptions(settings.database()),
      rocksdb::Options(settings.database(), options), family_.handle(),
      /*invalidate_page_cache=*/false);
  paths_.push_back(
      fmt::format("{}/{:016x}.sst", open_->scratch_folder(), RandomId()));
  RETURN_IF_ERROR(FromRocks(writer->Open(paths_.back())));
  writer_ = std::move(writer);
  return OkStatus();
}

Status Ingestion::BeginIfNone() {
  return writer_ != nullptr ? OkStatus() : Begin(open_->settings().family());
}

Status Ingestion::Put(std::string_view key, std::string_view value) {
  RETURN_IF_ERROR(BeginIfNone());
  const rocksdb::Status status = writer_->Put(key, value);
  return status.ok() ? OkStatus() : FromRocks(status);
}

Status Ingestion::Delete(std::string_view key) {
  RETURN_IF_ERROR(BeginIfNone());
  return FromRocks(writer_->Delete(key));
}

Status Ingestion::DeleteRange(std::string_view first, std::string_view end) {
  RETURN_IF_ERROR(BeginIfNone());
  return FromRocks(writer_->DeleteRange(first, end));
}

Status Ingestion::BeginLargeValues() {
  RETURN_IF_ERROR(Cut());
  return Begin(open_->settings().large_values());
}

// Each Put writes out the block before its own. A block's first entry is three
// lengths, the key, a sequence number and the value.
StatusOr<uint64_t> Ingestion::PutLarge(std::string_view key,
                                       std::string_view value) {
  RETURN_IF_ERROR(Put(key, value));
  const auto varint_bytes = [](size_t number) {
    return (static_cast<size_t>(std::bit_width(number | 1)) + 6) / 7;
  };
  const size_t key_bytes = key.size() + sizeof(uint64_t);
  return writer_->FileSize() + varint_bytes(0) + varint_bytes(key_bytes) +
         varint_bytes(value.size()) + key_bytes;
}

Status Ingestion::Cut() {
  if (writer_ == nullptr) return OkStatus();
  return FromRocks(std::exchange(writer_, nullptr)->Finish());
}

Status Ingestion::Ingest() {
  RETURN_IF_ERROR(Cut());
  RETURN_IF_ERROR(open_->Writable());
  // Without hard links they are copied, and stay.
  const absl::Cleanup remove = [this] { RemoveFiles(); };
  try {
    return FromRocks(open_->db().IngestExternalFile(family_.handle(), paths_,
                                                    IngestOptions()));
  } catch (const std::bad_alloc&) {
    // RocksDB does not unwind cleanly, so nothing is known of its state.
    open_->StopWrites(absl::ResourceExhaustedError("out of memory"));
    throw;
  }
}

}  // namespace stowtable
