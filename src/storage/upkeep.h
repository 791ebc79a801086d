// Looking after a family's files. RocksDB's own compaction keeps reads quick
// while writes go on; these calls give back the space that it leaves.

#pragma once

#include <atomic>
#include <cstdint>

#include "base/status.h"
#include "storage/rocks/database.h"

namespace stowtable {

// Both compactions end with CANCELLED soon after `*stop` is set, if it is
// given, and with RESOURCE_EXHAUSTED if the disk lacks the room for their
// output.

// Frees trimmed journal records and old change lists. Cheap: it rewrites no
// rows.
Status CompactJournal(const Family& family, std::atomic<bool>* stop);

// Rewrites the rows if their files take more than `most` times what `live_rows`
// of them need. A large table is shared among up to `threads`.
Status CompactRows(const Family& family, int64_t live_rows, double most,
                   unsigned threads, std::atomic<bool>* stop);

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
