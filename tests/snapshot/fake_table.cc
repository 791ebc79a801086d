#include "snapshot/fake_table.h"

#include <cstring>
#include <optional>
#include <tuple>
#include <utility>

#include "base/status.h"
#include "snapshot/folder.h"

namespace stowtable::test {
namespace {

using OwnedRow = std::tuple<std::string, std::string, int64_t>;

absl::StatusOr<std::vector<OwnedRow>> Scanned(const TableSource& table,
                                              std::string_view from = {}) {
  std::vector<OwnedRow> all;
  ASSIGN_OR_RETURN(const BatchSourcePtr rows,
                   from.empty() ? table.Scan() : table.ScanFrom(from));
  for (BatchReader in;; in.Advance()) {
    RETURN_IF_ERROR(in.Refill(*rows));
    if (in.done()) return all;
    all.emplace_back(in.row().key, in.row().value, in.row().stamp);
  }
}

absl::StatusOr<std::vector<OwnedRow>> Found(const TableSource& table,
                                            const Column& keys) {
  std::vector<uint8_t> found(keys.size(), 2);
  std::vector<std::string> values(keys.size());
  std::vector<int64_t> times(keys.size());
  RETURN_IF_ERROR(table.Find(keys, {.found = found.data(),
                                    .strings = values.data(),
                                    .stamps = times.data()}));
  std::vector<OwnedRow> all;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (found[i] != 0) all.emplace_back(keys[i], values[i], times[i]);
  }
  return all;
}

}  // namespace

std::string KeyOf(int64_t key) {
  return ValueOf(static_cast<int64_t>(__builtin_bswap64(key) ^ 0x80));
}

std::string ValueOf(int64_t value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

BatchSourcePtr FakeTable::ChangedSince(uint64_t number) const {
  const std::vector cells(cells_.begin(), cells_.end());
  return GatherRows(LayoutOf(options_), cells.size(),
                    [cells, number](size_t i, BatchBuffer& out) {
                      const auto& [key, cell] = cells[i];
                      if (cell.changed_at > number)
                        out.Add(Row{key, cell.value, cell.time, cell.removed});
                    });
}

FakeTable::FakeTable(const TableOptions& options, uint64_t generation)
    : options_(Must(CheckDefinition(options))),
      state_{.position = {.generation = generation}} {}

FakeTable FakeTable::Numbers(const std::string& name, int64_t rows,
                             int64_t value, uint64_t generation) {
  FakeTable table({.shared_name = name, .value_dtype = DType::kInt64},
                  generation);
  for (int64_t key = 0; key < rows; ++key) table.Put(key, value);
  return table;
}

void FakeTable::Put(const std::string& key, const std::string& value,
                    int64_t time) {
  Cell& cell = cells_[key];
  state_.rows += cell.removed ? 1 : 0;
  cell = {value, time, false, ++state_.position.number};
}

void FakeTable::Remove(const std::string& key) {
  Cell& cell = cells_[key];
  state_.rows -= cell.removed ? 0 : 1;
  cell = {.changed_at = ++state_.position.number};
}

std::vector<std::string> FakeTable::KeysEverUsed() const {
  std::vector<std::string> keys;
  keys.reserve(cells_.size());
  for (const auto& [key, cell] : cells_) keys.push_back(key);
  return keys;
}

absl::Status FakeTable::Find(const Column& keys, const Answers& answers) const {
  for (size_t i = 0; i < keys.size(); ++i) {
    answers.found[i] = 0;
    const auto found = cells_.find(std::string(keys[i]));
    if (found == cells_.end() || found->second.removed) continue;
    answers.Set(i, found->second.value, found->second.time);
  }
  return absl::OkStatus();
}

absl::StatusOr<BatchSourcePtr> FakeTable::Scan() const {
  return LiveRows(ChangedSince(0), state_.rows, "the fake");
}

absl::StatusOr<BatchSourcePtr> FakeTable::ScanChanges(
    const Position& since) const {
  if (since.generation != state_.position.generation) return BatchSourcePtr();
  return ChangedSince(since.number);
}

TableSources SourcesOf(const std::vector<FakeTable>& tables) {
  TableSources sources;
  for (const FakeTable& table : tables) {
    sources.push_back(std::make_shared<FakeTable>(table));
  }
  return sources;
}

SnapshotInfo WriteSmall(const std::string& path,
                        const std::vector<FakeTable>& tables,
                        const std::string& base, snapshot::WritePlan plan) {
  std::optional<snapshot::Chain> parent;
  if (!base.empty()) {
    plan.base = &parent.emplace(Must(snapshot::OpenChain(base)));
  }
  plan.chunk_bytes = 100;
  plan.segment_entries = 30;
  return Must(snapshot::Write(path, SourcesOf(tables), plan));
}

absl::Status Compare(const FakeTable& expected, const TableSource& actual) {
  const auto differs = [&](std::string_view what) {
    return Error(Code::kInternal, "{} differs in its {}",
                 Describe(expected.options().name()), what);
  };
  if (EncodeDefinition(expected.options()) !=
      EncodeDefinition(actual.options())) {
    return differs("definition");
  }
  if (expected.state() != actual.state()) return differs("state");

  ColumnBuffer keys(LayoutOf(expected.options()).key_width);
  for (std::string key : expected.KeysEverUsed()) {
    keys.Add(key);
    if (key.empty()) continue;
    // Neighbours, most of them absent.
    key.back() ^= 0x40;
    keys.Add(key);
    key.front() ^= 0x40;
    keys.Add(key);
  }
  ASSIGN_OR_RETURN(const auto found, Found(actual, keys.column()));
  if (found != Must(Found(expected, keys.column()))) return differs("lookups");
  ASSIGN_OR_RETURN(const auto scanned, Scanned(actual));
  if (scanned != Must(Scanned(expected))) return differs("scan");
  for (size_t i = keys.size() / 3; i < keys.size(); i += keys.size() / 3 + 1) {
    ASSIGN_OR_RETURN(const auto rest, Scanned(actual, keys.column()[i]));
    if (rest != Must(Scanned(expected, keys.column()[i])))
      return differs("scan from a key");
  }
  return absl::OkStatus();
}

absl::Status Compare(const std::vector<FakeTable>& expected,
                     const TableSources& actual) {
  if (expected.size() != actual.size()) {
    return Error(Code::kInternal, "{} tables instead of {}", actual.size(),
                 expected.size());
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    RETURN_IF_ERROR(Compare(expected[i], *actual[i]));
  }
  return absl::OkStatus();
}

void RepairChecksums(std::string& file) {
  snapshot::Header header;
  if (file.size() < sizeof header) return;
  std::memcpy(&header, file.data(), sizeof header);
  header.checksum = snapshot::HeaderChecksum(header);
  std::memcpy(file.data(), &header, sizeof header);
  for (size_t end = file.size(); end > sizeof header;) {
    snapshot::Footer footer;
    char* const place = file.data() + end - sizeof footer;
    std::memcpy(&footer, place, sizeof footer);
    const uint64_t bytes = snapshot::BlockBytes(footer.size);
    if (bytes > end - sizeof header) return;
    end -= bytes;
    footer.checksum =
        snapshot::BlockChecksum({file.data() + end, bytes}, header.salt, end);
    std::memcpy(place, &footer, sizeof footer);
  }
}

}  // namespace stowtable::test
