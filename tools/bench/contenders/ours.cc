#include "bench/contenders/ours.h"

#include <algorithm>
#include <array>
#include <utility>

#include "bench/must.h"

namespace stowtable::bench {
namespace {

constexpr std::array<float, 1> kZeroDefault = {0};

class TableFinder final : public Finder {
 public:
  explicit TableFinder(AnyTable table) : table_(std::move(table)) {}

  void Find(const Array& keys, std::span<float> out) const override {
    Must(table_.Find(keys, kZeroDefault, out));
  }

 private:
  AnyTable table_;
};

template <typename Key>
class OneKeyPerCall final : public Finder {
 public:
  explicit OneKeyPerCall(const AnyTable& table)
      : table_(Must(Table<Key, float>::From(table))) {}

  void Find(const Array& keys, std::span<float> out) const override {
    for (const Key key : keys.as<Key>()) {
      Must(table_.Get(key, out.first(kStandardWidth)));
      out = out.subspan(kStandardWidth);
    }
  }

 private:
  Table<Key, float> table_;
};

Store OpenStore(const std::string& path, const OurSetup& setup) {
  return Must(Store::Open(
      path,
      {.durability = setup.durability,
       .memory_budget = static_cast<uint64_t>(setup.memory_budget),
       .max_journal_bytes = static_cast<uint64_t>(setup.max_journal_bytes)}));
}

}  // namespace

TableOptions TableOptionsFor(const Dataset& data) {
  return {.shared_name = "rows",
          .key_dtype = data.key_dtype(),
          .value_dtype = DType::kFloat32,
          .value_shape = data.width == 1 ? Shape{} : Shape{data.width}};
}

Ours::Ours(const std::string& path, const Dataset& data, const OurSetup& setup)
    : store_(OpenStore(path, setup)),
      table_(Must(store_.OpenTable(TableOptionsFor(data)))) {}

void Ours::Find(const Array& keys, std::span<float> out) const {
  Must(table_.Find(keys, kZeroDefault, out));
}

void Ours::Insert(const Array& keys, std::span<const float> values) {
  Must(table_.Insert(keys, values));
}

void Ours::Settle() {
  Must(store_.Compact());
  Must(store_.Sync());
}

uint64_t Ours::Scan() const { return ScanTable(table_); }

void LoadOurs(const std::string& path, const Dataset& data,
              int64_t initial_num_buckets) {
  const Store store = Must(Store::Open(path));
  TableOptions options = TableOptionsFor(data);
  options.initial_num_buckets = initial_num_buckets;
  Loader loader = Must(store.Load(options));
  Batch batch(data);
  for (int64_t first = 0; first < data.rows; first += kBatchRows) {
    batch.SetRows(Consecutive(first, std::min(kBatchRows, data.rows - first)),
                  0);
    Must(loader.Add(batch.keys(), batch.values()));
  }
  Require(Must(loader.Finish()) == data.rows, "the load lost rows");
  Must(store.Close());
}

std::shared_ptr<Ours> OpenWarm(const std::string& path, const Dataset& data,
                               const OurSetup& setup) {
  auto ours = std::make_shared<Ours>(path, data, setup);
  Must(ours->table().WaitUntilWarm());
  return ours;
}

std::shared_ptr<Ours> LoadWarm(const std::string& path, const Dataset& data) {
  LoadOurs(path, data);
  return OpenWarm(path, data);
}

std::shared_ptr<const Finder> FinderFor(AnyTable table) {
  return std::make_shared<TableFinder>(std::move(table));
}

std::shared_ptr<const Finder> OneKeyFinderFor(const AnyTable& table) {
  if (table.options().key_dtype == DType::kUint64)
    return std::make_shared<OneKeyPerCall<uint64_t>>(table);
  return std::make_shared<OneKeyPerCall<int64_t>>(table);
}

uint64_t ScanTable(const AnyTable& table) {
  Cursor cursor = Must(table.Export());
  Array keys;
  Array values;
  uint64_t sum = 0;
  while (Must(cursor.Next(keys, values)) > 0) {
    sum += SumWords(values.data(), values.size() * sizeof(float));
  }
  return sum;
}

}  // namespace stowtable::bench
