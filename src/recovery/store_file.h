// The STORE file: what a store knows of itself outside RocksDB.
//
// RocksDB can lose the end of its WAL or MANIFEST and still open. So this file
// holds a floor: how far the catalog and each table had got, and had been
// synced, when it was written. A database below its floor has lost writes.

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/status.h"
#include "schema/definition.h"

namespace stowtable {

// How far one table had got. It must never be found short of this.
struct Floor {
  static Floor Of(const TableState& state) {
    return {state.position.generation, state.position.number, state.counter};
  }

  uint64_t generation = 0;
  uint64_t number = 0;
  uint64_t counter = 0;

  bool operator==(const Floor&) const = default;
};

// Covers everything in the directory but the snapshots, which have their own.
inline constexpr uint32_t kStoreFormatVersion = 2;

struct StoreFile {
  enum class Phase : uint8_t {
    kReady = 0,
    kBuilding = 1,    // db/ is unfinished, and there is no store yet
    kRecovering = 2,  // db/ is being moved to `set_aside` and replaced
  };

  uint64_t id = 0;
  Phase phase = Phase::kReady;
  std::string set_aside = {};
  std::string snapshot_folder = {};  // empty for the default
  uint64_t catalog_version = 0;
  std::map<TableName, Floor> floors = {};
  // A store of version 1 keeps that until it is about to get its first page.
  uint32_t version = kStoreFormatVersion;
  std::string feed_folder = {};  // empty for the default

  bool operator==(const StoreFile&) const = default;
};

// NOT_FOUND, DATA_LOSS, or UNIMPLEMENTED for a newer format.
StatusOr<StoreFile> ReadStoreFile(const std::string& path);
// Whole and durable, or not at all.
Status WriteStoreFile(const std::string& path, const StoreFile& store_file);

}  // namespace stowtable
