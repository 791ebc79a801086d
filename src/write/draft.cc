#include "write/draft.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/bytes.h"
#include "base/interrupt.h"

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

bool HasRepeats(const Batch& batch) {
  if (batch.size() < 2) return false;
  KeyPositions positions(batch.size());
  const auto key_at = [&batch](size_t i) { return batch[i].key; };
  for (size_t i = 0; i < batch.size(); ++i) {
    CheckInterruptAt(i);
    if (positions.Add(key_at(i), i, key_at) != i) return true;
  }
  return false;
}

}  // namespace

void IdCounter::Note(const Column& values) {
  for (size_t i = 0; follows_values_ && i < values.size(); ++i) {
    const auto id = Load<int64_t>(values[i].data());
    if (id >= 0) next_ = std::max(next_, static_cast<uint64_t>(id) + 1);
  }
}

StatusOr<int64_t> IdCounter::Take(int64_t count) {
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
      last_keys_(codec_.layout().key_width),
      keys_(codec_.layout().key_width),
      values_(codec_.layout().value_width),
      removals_(codec_.layout().key_width),
      removed_rows_(codec_.layout().key_width) {}

std::string_view Draft::Keep(std::string_view bytes) {
  if (bytes.empty()) return "";
  auto* copy = static_cast<char*>(bytes_.allocate(bytes.size(), 1));
  return {copy, bytes.copy(copy, bytes.size())};
}

Column Draft::Keep(const Column& items) {
  if (items.empty()) return {};
  const char* bytes = Keep({items.data(), items.bytes()}).data();
  if (items.width() != kVariableWidth)
    return {bytes, items.size(), items.width()};
  uint32_t* offsets =
      std::pmr::polymorphic_allocator<uint32_t>(&bytes_).allocate(items.size() +
                                                                  1);
  for (size_t i = 0; i <= items.size(); ++i)
    offsets[i] = static_cast<uint32_t>(items.offset(i));
  return {bytes, items.size(), offsets};
}

void Draft::MakeRoom(size_t rows) {
  if (changes_.size() + rows <= changes_.capacity()) return;
  const size_t room = std::max(changes_.size() + rows, 2 * changes_.size());
  if (room >= KeyPositions::kNone) throw std::bad_alloc();
  KeyPositions larger(room);
  for (size_t i = 0; i < changes_.size(); ++i)
    larger.Add(changes_[i].key, i, KeyAt());
  changes_.reserve(room);
  positions_ = std::move(larger);
}

// There must be room.
inline void Draft::Set(const Row& change) {
  CheckInterruptAt(++sets_);
  const size_t position = positions_.Add(change.key, changes_.size(), KeyAt());
  if (position == changes_.size()) {
    changes_.push_back(change);
  } else {
    changes_[position] = change;
  }
  if (!change.removed) ids_.Note({change.value.data(), 1, change.value.size()});
}

const Row* Draft::FindChange(std::string_view key) const {
  const uint32_t position = positions_.Find(key, KeyAt());
  return position == KeyPositions::kNone ? nullptr : &changes_[position];
}

void Draft::ListFirstBatch() {
  if (!is_unlisted_) return;
  MakeRoom(first_batch_.size());
  for (size_t i = 0; i < first_batch_.size(); ++i) Set(first_batch_[i]);
  is_unlisted_ = false;
}

void Draft::Borrow(const Batch& changes) {
  ListFirstBatch();
  if (sets_ == 0) {
    first_batch_ = changes;
    is_unlisted_ = true;
    return ids_.Note(changes.values);
  }
  MakeRoom(changes.size());
  for (size_t i = 0; i < changes.size(); ++i) Set(changes[i]);
}

void Draft::Copy(const Batch& changes) {
  Borrow(
      {Keep(changes.keys), Keep(changes.values), {}, Keep(changes.removals)});
}

void Draft::Put(std::string_view key, std::string_view value) {
  ListFirstBatch();
  MakeRoom(1);
  Set({Keep(key), Keep(value)});
}

// The journal gets the sums, so replaying it needs no old values.
Status Draft::Accumulate(const Column& keys, const Column& deltas) {
  const DType dtype = stored().options.value_dtype;
  const Adder add = AdderOf(dtype);
  if (add == nullptr) return Invalid("cannot add {} values", DTypeName(dtype));
  const size_t width = deltas.width();
  auto* const totals =
      static_cast<char*>(bytes_.allocate(deltas.bytes() + 1, 1));
  std::fill_n(totals, deltas.bytes(), 0);
  ListFirstBatch();
  if (sets_ == 0) first_batch_ = {keys, {totals, keys.size(), width}};
  MakeRoom(keys.size());
  std::vector<uint8_t> found(keys.size());
  RETURN_IF_ERROR(FindStored(keys, {found.data(), totals}));
  for (size_t i = 0; i < keys.size(); ++i) {
    char* total = totals + i * width;
    if (const Row* earlier = FindChange(keys[i])) {
      std::fill_n(total, width, 0);
      if (!earlier->removed) earlier->value.copy(total, width);
    }
    add(deltas[i], total);
    Set({keys[i], {total, width}});
  }
  return OkStatus();
}

StatusOr<int64_t> Draft::TakeIds(int64_t count) {
  ASSIGN_OR_RETURN(const int64_t first, ids_.Take(count));
  if (count > 0) RequireSync();
  return first;
}

Status Draft::FindStored(const Column& keys, const Answers& answers) {
  RETURN_IF_ERROR(table_.Find(keys, answers, CachedTable::Asker::kWriter));
  last_found_.clear();
  last_keys_.Clear();
  last_keys_.Add(keys);
  last_found_.assign(answers.found, answers.found + keys.size());
  return OkStatus();
}

// Most updates write the very keys that they have read. Under a budget, asking
// again would read their pages again.
Status Draft::FindWhichExist(const Column& keys, uint8_t* found) {
  if (keys.empty()) return OkStatus();
  if (keys.size() != last_found_.size() || keys != last_keys_.column())
    return table_.Find(keys, {found}, CachedTable::Asker::kWriter);
  std::ranges::copy(last_found_, found);
  return OkStatus();
}

Status Draft::Find(const Column& keys, const Answers& answers) {
  RETURN_IF_ERROR(spoiled_);
  ListFirstBatch();
  RETURN_IF_ERROR(FindStored(keys, answers));
  for (size_t i = 0; i < keys.size() && !changes_.empty(); ++i) {
    if (const Row* change = FindChange(keys[i])) {
      answers.found[i] = 0;
      if (!change->removed) answers.Set(i, change->value, 0);
    }
  }
  return OkStatus();
}

std::optional<std::string_view> Draft::Written(std::string_view key) {
  ListFirstBatch();
  const Row* change = FindChange(key);
  if (change == nullptr || change->removed) return std::nullopt;
  return change->value;
}

StatusOr<Batch> Draft::LastChanges() {
  if (is_unlisted_ && !HasRepeats(first_batch_)) return first_batch_;
  ListFirstBatch();
  if (sets_ == first_batch_.size() && sets_ == changes_.size())
    return first_batch_;
  size_t key_bytes = 0;
  size_t value_bytes = 0;
  for (const Row& change : changes_) {
    key_bytes += change.key.size();
    value_bytes += change.value.size();
  }
  // Removals of absent keys may yet fall away.
  if (key_bytes + value_bytes > 2 * kMaxBatchBytes) return BatchTooLarge();
  values_.Reserve(value_bytes);
  for (size_t i = 0; i < changes_.size(); ++i) {
    CheckInterruptAt(i);
    const Row& change = changes_[i];
    (change.removed ? removals_ : keys_).Add(change.key);
    if (!change.removed) values_.Add(change.value);
  }
  return Batch{keys_.column(), values_.column(), {}, removals_.column()};
}

StatusOr<std::optional<Record>> Draft::ToRecord(int64_t now_micros,
                                                uint64_t commit) {
  RETURN_IF_ERROR(spoiled_);
  ASSIGN_OR_RETURN(Batch batch, LastChanges());

  // Which keys have rows already is what keeps the row count exact.
  const size_t upserts = batch.keys.size();
  std::vector<uint8_t> existed(batch.size(), 1);
  RETURN_IF_ERROR(FindWhichExist(batch.keys, existed.data()));
  if (!batch.removals.empty() && !removals_exist_) {
    RETURN_IF_ERROR(FindWhichExist(batch.removals, &existed[upserts]));
    for (size_t i = 0; i < batch.removals.size(); ++i) {
      if (existed[upserts + i] != 0) removed_rows_.Add(batch.removals[i]);
    }
    batch.removals = removed_rows_.column();
  }
  if (batch.size() == 0 && ids_.next() == version_.state.counter)
    return std::nullopt;
  if (codec_.layout().stamped) times_.assign(upserts, now_micros);
  batch.stamps = times_;
  if (batch.bytes() > kMaxBatchBytes) return BatchTooLarge();

  RecordHeader header{version_.state, commit};
  header.state.rows += std::ssize(batch.keys) - std::ranges::count(existed, 1);
  header.state.counter = ids_.next();
  header.state.written_micros = now_micros;
  ASSIGN_OR_RETURN(Record record, MakeRecord(header, batch));
  return std::optional(std::move(record));
}

}  // namespace stowtable::internal
