// The groups of measures, one to a file. Each holds its own targets.

#pragma once

#include "bench/bench.h"

namespace stowtable::bench {

// The longest that one write may take, growth and folds included.
inline constexpr double kSlowestBatchMs = 250;
// Memory for each row with an int64 key, beyond its value.
inline constexpr double kOverheadBytesPerRow = 32;

void RunFind(const Bench& bench);
void RunKeys(const Bench& bench);
void RunThreads(const Bench& bench);
void RunWrite(const Bench& bench);
void RunSingle(const Bench& bench);
void RunGrowth(const Bench& bench);
void RunMemory(const Bench& bench);
void RunTables(const Bench& bench);
void RunBudget(const Bench& bench);
void RunDisk(const Bench& bench);
void RunSnapshot(const Bench& bench);
void RunReader(const Bench& bench);

}  // namespace stowtable::bench
