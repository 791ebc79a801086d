#include "storage/ingestion.h"

#include <rocksdb/sst_file_writer.h>
#include <unistd.h>

#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/hash.h"
#include "rows/source.h"
#include "storage/keys.h"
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

Status Ingestion::Begin() {
  const RocksSettings& settings = open_->settings();
  auto writer = std::make_unique<rocksdb::SstFileWriter>(
      rocksdb::EnvOptions(settings.database()),
      rocksdb::Options(settings.database(), settings.family()),
      family_.handle(), /*invalidate_page_cache=*/false);
  paths_.push_back(
      fmt::format("{}/{:016x}.sst", open_->scratch_folder(), RandomId()));
  RETURN_IF_ERROR(FromRocks(writer->Open(paths_.back())));
  writer_ = std::move(writer);
  return OkStatus();
}

Status Ingestion::Put(std::string_view key, std::string_view value) {
  if (writer_ == nullptr) RETURN_IF_ERROR(Begin());
  const rocksdb::Status status = writer_->Put(key, value);
  return status.ok() ? OkStatus() : FromRocks(status);
}

Status Ingestion::Delete(std::string_view key) {
  if (writer_ == nullptr) RETURN_IF_ERROR(Begin());
  return FromRocks(writer_->Delete(key));
}

Status Ingestion::Add(const Batch& rows, const Layout& layout) {
  for (BatchReader in(rows); !in.done(); in.Advance()) {
    const Row row = in.row();
    key_.assign(kRowPrefix).append(row.key);
    EncodeRow(row, layout, value_);
    RETURN_IF_ERROR(row.removed ? Delete(key_) : Put(key_, value_));
  }
  return OkStatus();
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
