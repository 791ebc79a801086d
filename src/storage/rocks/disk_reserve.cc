#include "storage/rocks/disk_reserve.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace stowtable {

constexpr uint64_t kLeastReserveBytes = uint64_t{1} << 20;
constexpr uint64_t kReserveBytesPerFamily = uint64_t{24} << 10;
constexpr uint64_t kReserveStepBytes = uint64_t{16} << 10;
// For the small writes that end a job, and for those of other threads.
constexpr uint64_t kRoomToSpareBytes = uint64_t{256} << 10;

Status DiskReserve::Open(const std::string& path) {
  ASSIGN_OR_RETURN(file_, File::Open(path, O_RDWR | O_CREAT));
  SetFamilies(0);
  return OkStatus();
}

void DiskReserve::SetFamilies(size_t families) {
  const MutexLock lock(mutex_);
  if (!file_) return;
  wanted_bytes_ = kLeastReserveBytes + families * kReserveBytesPerFamily;
  full_ = false;
}

// Returns the errno of a full disk, or 0. A store can do without a reserve, so
// other failures must not stop it.
int DiskReserve::Allocate(uint64_t offset, uint64_t bytes) const {
  int error = EINTR;
  while (error == EINTR) {
    error = ::posix_fallocate(file_->fd(), static_cast<off_t>(offset),
                              static_cast<off_t>(bytes));
  }
  return error == ENOSPC || error == EDQUOT ? error : 0;
}

uint64_t DiskReserve::HeldBytes() const {
  return std::max<off_t>(::lseek(file_->fd(), 0, SEEK_END), 0);
}

void DiskReserve::Truncate(uint64_t bytes) const {
  if (HeldBytes() <= bytes) return;
  [[maybe_unused]] const int ignored =
      ::ftruncate(file_->fd(), static_cast<off_t>(bytes));
}

int DiskReserve::FillLocked() {
  if (loans_ > 0) return ENOSPC;
  const int error = Allocate(0, wanted_bytes_);
  if (error == 0) {
    Truncate(wanted_bytes_);
    full_ = true;
    return 0;
  }
  // Most of a reserve serves nearly as well as all of it.
  uint64_t held = HeldBytes();
  while (held < wanted_bytes_ && Allocate(held, kReserveStepBytes) == 0) {
    held += kReserveStepBytes;
  }
  return error;
}

Status DiskReserve::Fill() {
  if (full_) return OkStatus();
  const MutexLock lock(mutex_);
  const int error = full_ ? 0 : FillLocked();
  if (error == 0) return OkStatus();
  return At("nothing is written until a table is dropped or space is freed",
            ErrnoError(error, "fill", file_->path()));
}

DiskReserve::Loan DiskReserve::Lend(bool always) {
  const MutexLock lock(mutex_);
  if (!file_) return nullptr;
  // By trying, since a quota does not show in the free space.
  if (!always && loans_ == 0 && Allocate(0, 2 * wanted_bytes_) == 0) {
    Truncate(wanted_bytes_);
    return nullptr;
  }
  full_ = false;
  ++loans_;
  Truncate(0);
  return Loan(this);
}

void DiskReserve::TakeBack::operator()(DiskReserve* reserve) const {
  const MutexLock lock(reserve->mutex_);
  --reserve->loans_;
  reserve->FillLocked();
}

Status CheckFreeSpace(const std::string& folder, uint64_t bytes,
                      std::string_view purpose) {
  bytes += kRoomToSpareBytes;
  if (FreeBytes(folder) >= bytes) return OkStatus();
  return ErrnoError(ENOSPC, fmt::format("find {} bytes {} in", bytes, purpose),
                    folder);
}

}  // namespace stowtable
