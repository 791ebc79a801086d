// Making and dropping a Database's column families.

#include <charconv>

#include "absl/cleanup/cleanup.h"
#include "base/hash.h"
#include "base/status.h"
#include "storage/rocks/database.h"
#include "storage/rocks/settings.h"

namespace stowtable {
namespace {

std::string FamilyName(uint64_t generation) {
  return fmt::format("{:016x}", generation);
}

// 0 for the default family.
uint64_t GenerationOf(const std::string& name) {
  uint64_t generation = 0;
  std::from_chars(name.data(), name.data() + name.size(), generation, 16);
  return name == FamilyName(generation) ? generation : 0;
}

}  // namespace

Family::~Family() { database_->Release(handle_, !in_catalog_); }

size_t Database::CountFamilies() const {
  const MutexLock lock(mutex_);
  return handles_.size();
}

// If memory runs out, no handle may be forgotten: closing would then abort.
void Database::Adopt(std::vector<rocksdb::ColumnFamilyHandle*>& handles) {
  const absl::Cleanup destroy_the_rest = [&] {
    for (auto* handle : handles) {
      db_->DestroyColumnFamilyHandle(handle).PermitUncheckedError();
    }
  };
  const MutexLock lock(mutex_);
  while (!handles.empty()) {
    auto* handle = *handles_.insert(handles.back()).first;
    handles.pop_back();
    if (const uint64_t generation = GenerationOf(handle->GetName())) {
      unclaimed_[generation] = handle;
    }
  }
}

std::shared_ptr<Family> Database::ClaimFamily(uint64_t generation) {
  const MutexLock lock(unclaimed_mutex_);
  const auto node = unclaimed_.extract(generation);
  if (node.empty()) return nullptr;
  return std::shared_ptr<Family>(
      new Family(shared_from_this(), generation, node.mapped()));
}

Status Database::DropOrphans() {
  {
    const MutexLock lock(unclaimed_mutex_);
    for (const auto& [generation, handle] : unclaimed_) Release(handle, true);
    unclaimed_.clear();
  }
  return DropUnused();
}

// Each call to create families rewrites the options of all, so making them one
// at a time would be quadratic.
Status Database::AddSpareFamilies() {
  std::vector<std::string> names(1 + CountFamilies() / 4);
  for (std::string& name : names) name = FamilyName(RandomId());
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  Status status = FromRocks(
      db_->CreateColumnFamilies(settings_->family(), names, &handles));
  // After a failure some may exist all the same.
  Adopt(handles);
  reserve_.SetFamilies(CountFamilies());
  return status;
}

StatusOr<std::shared_ptr<Family>> Database::NewFamily() {
  ASSIGN_OR_RETURN(const auto open, KeepOpen());
  const MutexLock lock(unclaimed_mutex_);
  RETURN_IF_ERROR(Writable());
  RETURN_IF_ERROR(reserve_.Fill());
  if (unclaimed_.empty()) {
    RETURN_IF_ERROR(AddSpareFamilies());
    RETURN_IF_ERROR(reserve_.Fill());
  }
  const auto node = unclaimed_.extract(unclaimed_.begin());
  return std::shared_ptr<Family>(
      new Family(shared_from_this(), node.key(), node.mapped()));
}

void Database::Release(rocksdb::ColumnFamilyHandle* handle, bool drop) {
  const auto open = KeepOpen();
  if (!open.ok()) return;
  {
    const MutexLock lock(mutex_);
    // Moving the node allocates nothing, which matters in a destructor.
    auto node = handles_.extract(handle);
    if (drop) {
      unused_.insert(std::move(node));
      return;
    }
  }
  db_->DestroyColumnFamilyHandle(handle).PermitUncheckedError();
}

Status Database::DropUnused() {
  ASSIGN_OR_RETURN(const auto open, KeepOpen());
  // So that no caller returns while another is still freeing the files.
  const MutexLock dropping(dropping_mutex_);
  std::vector<rocksdb::ColumnFamilyHandle*> unused;
  {
    const MutexLock lock(mutex_);
    unused.assign(unused_.begin(), unused_.end());
    unused_.clear();
  }
  // Once writes have stopped, the catalog on disk may name them after all. The
  // next opening drops those that it does not, and those that fail here.
  DiskReserve::Loan loan;
  rocksdb::Status status;
  if (!unused.empty() && !stopped_) {
    loan = reserve_.Lend();
    status = db_->DropColumnFamilies(unused);
  }
  for (auto* handle : unused) {
    db_->DestroyColumnFamilyHandle(handle).PermitUncheckedError();
  }
  // Their part of the WAL goes only when the other families' has.
  if (loan) FlushAll().IgnoreError();
  return FromRocks(status);
}

}  // namespace stowtable
