// Looking after a family's files, as RocksDB sees them.

#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "storage/rocks/database.h"

namespace stowtable {

// Both compactions end with CANCELLED soon after `*stop` is set, if it is
// given.

// Has RocksDB drop what is dead from `first` to `last`. If it `moves_blobs`, it
// also copies the live values out of their blob files.
Status CompactKeys(const Family& family, std::string_view first,
                   std::string_view last, std::atomic<bool>* stop,
                   bool moves_blobs = false);

// Frees trimmed journal records and old change lists. Cheap: it rewrites no
// rows. RESOURCE_EXHAUSTED if the disk lacks the room for its output.
Status CompactJournal(const Family& family, std::atomic<bool>* stop);

// Whether any records have left the memtable, which drops trimmed ones itself.
bool HasJournalFiles(const Family& family);

// RESOURCE_EXHAUSTED if files are piling up because compaction has no room.
// With more of them RocksDB would block every write, even that which drops a
// table.
Status CheckRoomForMoreFiles(const Family& family);

// What the family takes in its own files and in the WAL.
uint64_t DiskBytes(const Family& family);

// Reads every block of the family's table files, in use or not, and its change
// lists, and checks their checksums.
Status VerifyFiles(const Family& family);

}  // namespace stowtable
