// The groups of measures. Each holds its own targets.

#pragma once

#include "bench/bench.h"
#include "bench/probes.h"

namespace stowtable::bench {

// The longest that one write may take, growth and folds included.
inline constexpr double kSlowestBatchMs = 100;
// Memory for each row with an int64 key, beyond its value.
inline constexpr double kOverheadBytesPerRow = 32;

// The peak of a whole process under a budget. The slack is for its code, its
// stacks and the benchmark's own buffers.
inline Target PeakTargetMb(int64_t budget) {
  return AtMost(Millions(budget) * 1.1 + 64);
}

void RunFind(const Bench& bench);
void RunWidths(const Bench& bench);
void RunKeys(const Bench& bench);
void RunInt32(const Bench& bench);
void RunThreads(const Bench& bench);
void RunWrite(const Bench& bench);
void RunMixed(const Bench& bench);
void RunScale(const Bench& bench);
void RunStalls(const Bench& bench);
void RunSingle(const Bench& bench);
void RunGrowth(const Bench& bench);
void RunMemory(const Bench& bench);
void RunShrink(const Bench& bench);
void RunLongKeys(const Bench& bench);
void RunTables(const Bench& bench);
void RunBudget(const Bench& bench);
void RunDisk(const Bench& bench);
void RunSnapshot(const Bench& bench);
void RunRestore(const Bench& bench);
void RunReader(const Bench& bench);
void RunLiveView(const Bench& bench);
void RunFeed(const Bench& bench);
void RunOutsize(const Bench& bench);

}  // namespace stowtable::bench
