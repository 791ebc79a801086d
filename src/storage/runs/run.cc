#include "storage/runs/run.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/hash.h"

namespace stowtable {
namespace {

// A miss of one key then allocates nothing here.
template <typename T>
using OneOrMore = absl::InlinedVector<T, 1>;

auto FirstNotBefore(std::span<const SegmentPtr> segments,
                    std::string_view key) {
  return std::ranges::partition_point(segments, [key](const SegmentPtr& each) {
    return each->EndsBefore(key);
  });
}

// One pass. Hands each segment the open probes that lie within its keys.
Status FindInRun(const Run& run, std::span<Probe> probes, Search& search) {
  std::span<const SegmentPtr> segments = run.segments;
  for (auto first = probes.begin(); first != probes.end();) {
    if (first->outcome != Probe::Outcome::kOpen) {
      ++first;
      continue;
    }
    segments = {FirstNotBefore(segments, first->key), segments.end()};
    if (segments.empty() || KeyLess(first->key, run.from) ||
        KeyLess(first->key, segments.front()->info().first_key)) {
      (first++)->outcome = Probe::Outcome::kAbsent;
      continue;
    }
    const Segment& segment = *segments.front();
    const auto end = std::find_if(first, probes.end(), [&](const Probe& probe) {
      return segment.EndsBefore(probe.key);
    });
    RETURN_IF_ERROR(segment.Find({std::exchange(first, end), end}, search));
  }
  return OkStatus();
}

Status FindSorted(std::span<const Run> runs, std::span<Probe> probes,
                  Search& search) {
  for (const Run& run : runs) {
    for (const Depth depth :
         {Depth::kNothing, Depth::kDirectories, Depth::kKeys, Depth::kValues}) {
      // One key has nothing else to do while it waits.
      search.waits_for = probes.size() > 1 ? depth : Depth::kValues;
      RETURN_IF_ERROR(FindInRun(run, probes, search));
    }
    size_t left = 0;
    for (const Probe& probe : probes) {
      if (probe.outcome == Probe::Outcome::kFound) continue;
      probes[left] = probe;
      probes[left++].outcome = Probe::Outcome::kOpen;
    }
    if (left == 0) break;
    probes = probes.first(left);
  }
  return OkStatus();
}

// It lets go of each segment as it passes, so that a merge can free them.
BatchSourcePtr ScanRun(const Run& run, std::string_view from) {
  const std::span<const SegmentPtr> all = run.segments;
  return SourceOf([left = std::deque(FirstNotBefore(all, from), all.end()),
                   from = std::string(from),
                   rows = BatchSourcePtr()]() mutable -> StatusOr<Batch> {
    for (; !left.empty(); left.pop_front(), rows = nullptr) {
      if (rows == nullptr) rows = left.front()->Scan(std::exchange(from, {}));
      StatusOr<Batch> batch = rows->Next();
      if (!batch.ok() || batch->size() > 0) return batch;
    }
    return Batch();
  });
}

}  // namespace

uint64_t Run::bytes() const {
  uint64_t sum = 0;
  for (const SegmentPtr& segment : segments) sum += segment->info().bytes;
  return sum;
}

uint64_t Run::entries() const {
  uint64_t sum = 0;
  for (const SegmentPtr& segment : segments) sum += segment->info().entries;
  return sum;
}

void Run::DropBefore(std::string_view key) {
  from = key;
  std::erase_if(segments, [key](const SegmentPtr& each) {
    return each->EndsBefore(key);
  });
}

uint64_t TotalBytes(std::span<const Run> runs) {
  uint64_t bytes = 0;
  for (const Run& run : runs) bytes += run.bytes();
  return bytes;
}

Status FindInRuns(const SegmentHome& home, std::span<const Run> runs,
                  const Column& keys, std::span<const uint32_t> positions,
                  const Answers& answers, Holding holding,
                  absl::FunctionRef<void(const Row&)> found) {
  OneOrMore<uint32_t> order(positions.begin(), positions.end());
  SortInterruptibly(
      order.begin(), order.end(),
      [&keys](uint32_t a, uint32_t b) { return KeyLess(keys[a], keys[b]); },
      holding);
  const auto answer = [&](uint32_t position, const Row& row) {
    if (row.removed) return;
    answers.Set(position, row.value, row.stamp);
    found(row);
  };
  Search search{answers.fixed != nullptr || answers.strings != nullptr ||
                    answers.stamps != nullptr,
                Depth::kNothing, answer};
  // Enough to keep a disk busy, and few enough to be interrupted between.
  const size_t most = std::max<size_t>(RowsPerLookup(home.layout()), 64);
  OneOrMore<Probe> probes;
  std::span<const uint32_t> left = order;
  // Even with no keys, so that a closed store always says so.
  do {
    CheckInterrupt(holding);
    ASSIGN_OR_RETURN(const auto open, home.database().KeepOpen());
    probes.clear();
    for (const uint32_t i : left.first(std::min(most, left.size())))
      probes.push_back({keys[i], Hash(keys[i]), i, Probe::Outcome::kOpen});
    left = left.subspan(probes.size());
    RETURN_IF_ERROR(FindSorted(runs, {probes.data(), probes.size()}, search));
  } while (!left.empty());
  return OkStatus();
}

StatusOr<std::optional<size_t>> NewestRunWith(const SegmentHome& home,
                                              std::span<const Run> runs,
                                              std::string_view key) {
  ASSIGN_OR_RETURN(const auto open, home.database().KeepOpen());
  bool is_removed = false;
  const auto note = [&](uint32_t, const Row& row) { is_removed = row.removed; };
  Search search{/*wants_values=*/false, Depth::kValues, note};
  for (size_t i = 0; i < runs.size() && !is_removed; ++i) {
    Probe probe{key, Hash(key), 0, Probe::Outcome::kOpen};
    RETURN_IF_ERROR(FindInRun(runs[i], {&probe, 1}, search));
    if (probe.outcome == Probe::Outcome::kFound && !is_removed) return i;
  }
  return std::nullopt;
}

std::vector<BatchSourcePtr> ScanEach(std::span<const Run> runs,
                                     std::string_view from) {
  std::vector<BatchSourcePtr> sources;
  for (const Run& run : runs)
    sources.push_back(ScanRun(run, std::max<std::string_view>(from, run.from)));
  return sources;
}

}  // namespace stowtable
