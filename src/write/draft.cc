#include "write/draft.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <utility>

#include "base/bytes.h"
#include "base/interrupt.h"
#include "base/status.h"

namespace stowtable::internal {
namespace {

template <typename T>
T Sum(T a, T b) {
  if constexpr (std::is_class_v<T>) {
    return T::FromFloat(a.ToFloat() + b.ToFloat());
  } else {
    return static_cast<T>(a + b);
  }
}

template <typename T>
void AddElements(std::string_view delta, char* total) {
  for (size_t at = 0; at < delta.size(); at += sizeof(T)) {
    const T sum = Sum(Load<T>(total + at), Load<T>(delta.data() + at));
    std::memcpy(total + at, &sum, sizeof sum);
  }
}

using Adder = void (*)(std::string_view delta, char* total);

// Signed integers are added as unsigned ones, which wrap, and complex numbers
// as pairs of floats.
Adder AdderOf(DType dtype) {
  switch (dtype) {
    case DType::kInt8:
    case DType::kUint8:
      return AddElements<uint8_t>;
    case DType::kInt16:
    case DType::kUint16:
      return AddElements<uint16_t>;
    case DType::kInt32:
    case DType::kUint32:
      return AddElements<uint32_t>;
    case DType::kInt64:
    case DType::kUint64:
      return AddElements<uint64_t>;
    case DType::kFloat16:
      return AddElements<Float16>;
    case DType::kBFloat16:
      return AddElements<BFloat16>;
    case DType::kFloat32:
    case DType::kComplex64:
      return AddElements<float>;
    case DType::kFloat64:
    case DType::kComplex128:
      return AddElements<double>;
    default:
      return nullptr;
  }
}

absl::Status BatchTooLarge() {
  return Invalid("the batch is past the limit of {} bytes", kMaxBatchBytes);
}

}  // namespace

void IdCounter::Note(const Column& values) {
  for (size_t i = 0; follows_values_ && i < values.size(); ++i) {
    const auto id = Load<int64_t>(values[i].data());
    if (id >= 0) next_ = std::max(next_, static_cast<uint64_t>(id) + 1);
  }
}

absl::StatusOr<int64_t> IdCounter::Take(int64_t count) {
  if (count < 0) return Invalid("cannot take {} ids", count);
  constexpr auto kLast = static_cast<uint64_t>(INT64_MAX);
  if (next_ > kLast || next_ + count > kLast + 1) {
    return absl::ResourceExhaustedError("the table has run out of ids");
  }
  return static_cast<int64_t>(std::exchange(next_, next_ + count));
}

Draft::Draft(CachedTable& table, CachedTable::Version version)
    : table_(table),
      version_(std::move(version)),
      codec_(stored().options),
      ids_(stored().options, version_.state.counter),
      recorded_(stored().layout) {}

std::string_view Draft::Keep(std::string_view bytes) {
  if (bytes.empty()) return "";
  auto* copy = static_cast<char*>(bytes_.allocate(bytes.size(), 1));
  return {copy, bytes.copy(copy, bytes.size())};
}

// An abseil map that runs out of memory while growing cannot even be destroyed,
// so a larger one is made to take its place.
void Draft::MakeRoom(size_t rows) {
  if (changes_.size() + rows <= changes_.capacity()) return;
  const size_t room = std::max(changes_.size() + rows, 2 * changes_.size());
  // It fills seven slots in eight.
  decltype(position_of_) larger(room + room / 7 + 1);
  larger.insert(position_of_.begin(), position_of_.end());
  changes_.reserve(room);
  position_of_.swap(larger);
}

Row& Draft::Change(std::string_view key) {
  CheckInterruptAt(++calls_);
  MakeRoom(1);
  // Copied even if it repeats, which is cheaper than looking it up twice.
  key = Keep(key);
  const auto [entry, is_new] = position_of_.try_emplace(
      absl::string_view(key.data(), key.size()), changes_.size());
  if (is_new) changes_.push_back({.key = key});
  return changes_[entry->second];
}

const Row* Draft::FindChange(std::string_view key) const {
  const auto entry =
      position_of_.find(absl::string_view(key.data(), key.size()));
  return entry == position_of_.end() ? nullptr : &changes_[entry->second];
}

void Draft::Put(std::string_view key, std::string_view value) {
  Row& change = Change(key);
  change.value = Keep(value);
  change.removed = false;
  ids_.Note({value.data(), 1, value.size()});
}

void Draft::Put(const Column& keys, const Column& values) {
  MakeRoom(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) Put(keys[i], values[i]);
}

void Draft::Remove(const Column& keys) {
  for (size_t i = 0; i < keys.size(); ++i) Change(keys[i]).removed = true;
}

void Draft::RemovePresent(const Column& keys) {
  MakeRoom(keys.size());
  Remove(keys);
  known_present_ = changes_.size();
}

// The journal gets the sums, so replaying it needs no old values.
absl::Status Draft::Accumulate(const Column& keys, const Column& deltas) {
  const DType dtype = stored().options.value_dtype;
  const Adder add = AdderOf(dtype);
  if (add == nullptr) return Invalid("cannot add {} values", DTypeName(dtype));
  const size_t width = deltas.width();
  std::string totals(deltas.bytes(), '\0');
  std::vector<uint8_t> found(keys.size());
  RETURN_IF_ERROR(table_.Find(keys, {found.data(), totals.data()},
                              CachedTable::Asker::kWriter));
  for (size_t i = 0; i < keys.size(); ++i) {
    char* total = totals.data() + i * width;
    if (const Row* earlier = FindChange(keys[i])) {
      std::fill_n(total, width, 0);
      if (!earlier->removed) earlier->value.copy(total, width);
    }
    add(deltas[i], total);
    Put(keys[i], {total, width});
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Draft::TakeIds(int64_t count) {
  ASSIGN_OR_RETURN(const int64_t first, ids_.Take(count));
  if (count > 0) RequireSync();
  return first;
}

absl::Status Draft::Find(const Column& keys, const Answers& answers) const {
  RETURN_IF_ERROR(spoiled_);
  RETURN_IF_ERROR(table_.Find(keys, answers, CachedTable::Asker::kWriter));
  for (size_t i = 0; i < keys.size() && !changes_.empty(); ++i) {
    if (const Row* change = FindChange(keys[i])) {
      answers.found[i] = 0;
      if (!change->removed) answers.Set(i, change->value, 0);
    }
  }
  return absl::OkStatus();
}

std::optional<std::string_view> Draft::Written(std::string_view key) const {
  const Row* change = FindChange(key);
  if (change == nullptr || change->removed) return std::nullopt;
  return change->value;
}

absl::StatusOr<std::optional<Record>> Draft::Seal(int64_t now_micros,
                                                  uint64_t commit) const {
  RETURN_IF_ERROR(spoiled_);
  // Which keys are there already: what keeps the row count exact.
  ColumnBuffer keys(stored().layout.key_width);
  for (const Row& change : std::span(changes_).subspan(known_present_)) {
    keys.Add(change.key);
    if (keys.bytes() > kMaxBatchBytes) return BatchTooLarge();
  }
  std::vector<uint8_t> existed(changes_.size(), 1);
  RETURN_IF_ERROR(table_.Find(keys.column(), {existed.data() + known_present_},
                              CachedTable::Asker::kWriter));

  RecordHeader header{version_.state, commit};
  header.state.counter = ids_.next();
  header.state.written_micros = now_micros;
  BatchBuffer& batch = recorded_;
  for (size_t i = 0; i < changes_.size(); ++i) {
    CheckInterruptAt(i);
    const Row& change = changes_[i];
    if (change.removed && existed[i] == 0) continue;
    header.state.rows += (change.removed ? 0 : 1) - existed[i];
    batch.Add(Row{change.key, change.value, now_micros, change.removed});
    if (batch.bytes() > kMaxBatchBytes) return BatchTooLarge();
  }
  if (batch.size() == 0 && ids_.next() == version_.state.counter) {
    return std::optional<Record>();
  }
  ASSIGN_OR_RETURN(Record record, MakeRecord(header, batch.batch()));
  return std::optional(std::move(record));
}

}  // namespace stowtable::internal
