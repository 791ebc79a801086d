// What lets the tests look inside: assertions, and spots at which to stop.

#pragma once

#include <atomic>
#include <cassert>

// An internal invariant, checked only in a build with STOWTABLE_CHECKED. It is
// never about input, which gets a status.
#ifdef STOWTABLE_CHECKED
#define STOWTABLE_ASSERT(...) assert((__VA_ARGS__))
#else
#define STOWTABLE_ASSERT(...) static_cast<void>(sizeof(__VA_ARGS__))
#endif

namespace stowtable {

// Places at which a test can stop a thread, so that it need not rely on luck to
// see a race. None is on the path of a lookup that hits the cache.
enum class Spot {
  kMissLeftCache,    // a lookup has its hits, but has read no page yet
  kMissWasRead,      // it has read the rows, but not yet cached them
  kCommitWasLogged,  // a write is in RocksDB, but not yet in the cache
  kFoldWillIngest,
  kMergeWillIngest,
  kFilesWereListed,   // by a view of a store, which has yet to take its instant
  kInstantWasPinned,  // it has yet to pin the files that are new
  kFeedWillWrite,     // a delta has its place in the chain, but no file
  kFeedWillMerge,
  kWaitsForLock,  // in LockInterruptibly
  kWaitsInQueue,
};

inline std::atomic<void (*)(Spot)> spot_hook = nullptr;

inline void ReachSpot(Spot spot) {
  if (const auto hook = spot_hook.load(std::memory_order_acquire)) hook(spot);
}

}  // namespace stowtable
