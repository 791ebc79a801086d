// LMDB with native integer keys, one transaction and one cursor to a batch.

#include <fmt/format.h>
#include <lmdb.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include "base/file.h"
#include "bench/contenders/contender.h"
#include "bench/must.h"

namespace stowtable::bench {
namespace {

constexpr size_t kLmdbValueBytes = kStandardWidth * sizeof(float);

void MustLmdb(int result) {
  if (result != MDB_SUCCESS) {
    throw std::runtime_error(fmt::format("LMDB: {}", mdb_strerror(result)));
  }
}

// A transaction and its cursor. Without Commit it is abandoned.
class LmdbCursor {
 public:
  LmdbCursor(MDB_env* env, unsigned flags) {
    MustLmdb(mdb_txn_begin(env, nullptr, flags, &transaction_));
    MDB_dbi table = 0;
    MustLmdb(mdb_dbi_open(transaction_, nullptr, MDB_INTEGERKEY, &table));
    MustLmdb(mdb_cursor_open(transaction_, table, &cursor_));
  }
  LmdbCursor(const LmdbCursor&) = delete;
  LmdbCursor& operator=(const LmdbCursor&) = delete;
  ~LmdbCursor() {
    if (transaction_ == nullptr) return;
    mdb_cursor_close(cursor_);
    mdb_txn_abort(transaction_);
  }

  // The value that the cursor moves to, or null if there is none.
  const void* Move(MDB_cursor_op op, uint64_t key = 0) {
    MDB_val key_bytes = {sizeof(key), &key};
    MDB_val value = {};
    const int result = mdb_cursor_get(cursor_, &key_bytes, &value, op);
    if (result == MDB_NOTFOUND) return nullptr;
    MustLmdb(result);
    return value.mv_data;
  }

  void Put(uint64_t key, const float* value, unsigned flags = 0) {
    MDB_val key_bytes = {sizeof(key), &key};
    MDB_val value_bytes = {kLmdbValueBytes, const_cast<float*>(value)};
    MustLmdb(mdb_cursor_put(cursor_, &key_bytes, &value_bytes, flags));
  }

  void Commit() {
    MustLmdb(mdb_txn_commit(std::exchange(transaction_, nullptr)));
  }

 private:
  MDB_txn* transaction_ = nullptr;
  MDB_cursor* cursor_ = nullptr;
};

class LmdbPeer final : public Database {
 public:
  LmdbPeer(const std::string& path, const Dataset& data, unsigned flags) {
    MustLmdb(mdb_env_create(&env_));
    MustLmdb(
        mdb_env_set_mapsize(env_, (data.live_bytes() / (1 << 28) + 1) << 30));
    MustLmdb(mdb_env_open(env_, path.c_str(), MDB_NOSYNC | flags, 0600));
  }
  LmdbPeer(const LmdbPeer&) = delete;
  LmdbPeer& operator=(const LmdbPeer&) = delete;
  ~LmdbPeer() override { mdb_env_close(env_); }

  void Append(const Dataset& data) {
    LmdbCursor cursor(env_, 0);
    std::array<float, kStandardWidth> value;
    for (const int64_t row : RowsInKeyOrder(data)) {
      FillValue(row, 0, value);
      cursor.Put(IntegerKey(data.keys, row), value.data(), MDB_APPEND);
    }
    cursor.Commit();
  }

  void Find(const Array& keys, std::span<float> out) const override {
    LmdbCursor cursor(env_, MDB_RDONLY);
    for (const auto& [key, place] : SortKeys(keys)) {
      float* to = &out[place * kStandardWidth];
      if (const void* value = cursor.Move(MDB_SET, key)) {
        std::memcpy(to, value, kLmdbValueBytes);
      } else {
        std::memset(to, 0, kLmdbValueBytes);
      }
    }
  }

  void Insert(const Array& keys, std::span<const float> values) override {
    LmdbCursor cursor(env_, 0);
    for (const auto& [key, place] : SortKeys(keys)) {
      cursor.Put(key, &values[place * kStandardWidth]);
    }
    cursor.Commit();
  }

  void Settle() override { MustLmdb(mdb_env_sync(env_, /*force=*/1)); }

  uint64_t Scan() const override {
    LmdbCursor cursor(env_, MDB_RDONLY);
    uint64_t sum = 0;
    while (const void* value = cursor.Move(MDB_NEXT)) {
      sum += SumWords(value, kLmdbValueBytes);
    }
    return sum;
  }

 private:
  MDB_env* env_ = nullptr;
};

}  // namespace

void LoadLmdb(const std::string& path, const Dataset& data) {
  Must(MakeDirectory(path));
  LmdbPeer(path, data, 0).Append(data);
}

std::shared_ptr<Database> OpenLmdb(const std::string& path, const Dataset& data,
                                   LmdbUse use) {
  unsigned flags = MDB_RDONLY;
  if (use == LmdbUse::kColdReads) flags |= MDB_NORDAHEAD;
  if (use == LmdbUse::kWrites) flags = MDB_WRITEMAP;
  return std::make_shared<LmdbPeer>(path, data, flags);
}

std::string DescribeLmdb() {
  return fmt::format("{}.{}.{}", MDB_VERSION_MAJOR, MDB_VERSION_MINOR,
                     MDB_VERSION_PATCH);
}

}  // namespace stowtable::bench
