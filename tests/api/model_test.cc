// Random calls on a store and on std::maps, which must always agree. The
// thresholds are tiny, so folds, stalls, spills and evictions happen
// throughout.

#include <random>

#include "api/fixture.h"
#include "support/page_sizes.h"

namespace stowtable {
namespace {

constexpr int kModelSteps = test::Steps(1500, /*fewer=*/250);
constexpr int64_t kModelKeys = 150;
// The clock moves in steps that never land on the boundary.
constexpr int64_t kModelTickSeconds = 7;
constexpr int64_t kModelLifeSeconds = 30;

// Keys and values are numbers here. Each table spells them in its own types.
struct ModelRow {
  int64_t value = 0;
  int64_t written = 0;
};
using ModelRows = std::map<int64_t, ModelRow>;
using ModelStore = std::vector<ModelRows>;

struct ModelType {
  TableOptions options;
  int64_t key_width;
  int64_t value_width;

  bool adds() const { return options.value_dtype == DType::kInt64; }
  bool expires() const {
    return options.time_to_live < absl::InfiniteDuration();
  }

  // Keeps the order of keys, and for integer values, sums.
  static Array Spell(DType dtype, int64_t width, const Ints& numbers) {
    Array out(dtype);
    for (const int64_t number : numbers) {
      for (int64_t i = 1; i <= width; ++i) {
        if (dtype == DType::kString) {
          out.Append(std::vector{std::to_string(5'000'000 + number) +
                                 std::string(std::abs(number * i) % 40, '\0')});
        } else if (dtype == DType::kInt32) {
          out.Append(std::vector{static_cast<int32_t>(number * i)});
        } else if (dtype == DType::kUint64) {
          // On both sides of the bit that is a sign elsewhere.
          out.Append(std::vector{(uint64_t{1} << 63) + number * i});
        } else {
          out.Append(Ints{number * i});
        }
      }
    }
    return out;
  }
  Array Keys(const Ints& keys) const {
    return Spell(options.key_dtype, key_width, keys);
  }
  Array Values(const Ints& values) const {
    return Spell(options.value_dtype, value_width, values);
  }
};

std::vector<ModelType> ModelTypes() {
  const absl::Duration life = absl::Seconds(kModelLifeSeconds);
  return {{{"", "a", DType::kInt64, DType::kInt64, {}, {3}}, 1, 3},
          {{"", "b", DType::kString, DType::kString}, 1, 1},
          {{.shared_name = "c",
            .key_dtype = DType::kString,
            .value_dtype = DType::kInt64,
            .key_shape = {2},
            .time_to_live = life},
           2,
           1},
          {{.shared_name = "d",
            .key_dtype = DType::kInt32,
            .value_dtype = DType::kString,
            .value_shape = {2},
            .time_to_live = life},
           1,
           2},
          {{"", "e", DType::kUint64, DType::kInt64}, 1, 1}};
}

void ExpectFound(const AnyTable& table, const ModelType& type,
                 const ModelRows& rows, const Ints& keys) {
  Ints values;
  Mask wanted;
  for (const int64_t key : keys) {
    wanted.push_back(rows.contains(key) ? 1 : 0);
    values.push_back(rows.contains(key) ? rows.at(key).value : -1);
  }
  Array out = type.Values(keys);
  Mask found(keys.size());
  ASSERT_OK(table.Find(type.Keys(keys), type.Values({-1}), out, found));
  ASSERT_EQ(found, wanted) << type.options.shared_name;
  ASSERT_TRUE(out == type.Values(values)) << type.options.shared_name;
  ASSERT_EQ(Must(table.Size()), std::ssize(rows)) << type.options.shared_name;
}

void ExpectExported(const AnyTable& table, const ModelType& type,
                    const ModelRows& rows) {
  Ints keys;
  Ints values;
  for (const auto& [key, row] : rows) {
    keys.push_back(key);
    values.push_back(row.value);
  }
  Array got_keys;
  Array got_values;
  ASSERT_EQ(Must(Must(table.Export()).Next(got_keys, got_values)), rows.size());
  ASSERT_TRUE(rows.empty() || (got_keys == type.Keys(keys) &&
                               got_values == type.Values(values)))
      << type.options.shared_name;
}

class Model : private test::WithPageSizes, public TinyStoreTest {
 protected:
  Model() : WithPageSizes(test::kTinyPages) {}

  void Step() {
    const size_t t = Below(types_.size());
    const int64_t choice = Below(100);
    if (choice < 45) {
      Write(t, nullptr);
    } else if (choice < 60) {
      Commit commit;
      for (int64_t i = Below(5); i > 0; --i) {
        Write(Below(types_.size()), &commit);
      }
      ASSERT_OK(store_.Apply(commit));
    } else if (choice < 68) {
      FindOrInsert(t);
    } else if (choice < 76) {
      Move(t);
    } else if (choice < 82) {
      ExpectExported(Live(t), types_[t], model_[t]);
    } else if (choice < 86) {
      Load(t);
    } else if (choice < 90) {
      Snapshot();
    } else if (choice < 92) {
      Restore(t);
    } else if (choice < 95) {
      seconds_ += kModelTickSeconds;
      Sweep();
    } else if (choice < 97) {
      HoldAView();
    } else if (choice < 99) {
      held_.reset();
      ReopenTiny(Below(2) == 0 ? Durability::kPowerLoss
                               : Durability::kProcessCrash);
    } else {
      ASSERT_OK(store_.DropTable(Live(t).options().name()));
      model_[t].clear();
    }
    ExpectFound(Live(t), types_[t], model_[t], SomeKeys());
  }

  void ExpectView(const View& view, const ModelStore& model) const {
    ASSERT_OK(view.Verify());
    for (size_t t = 0; t < types_.size(); ++t) {
      const AnyTable table = Must(view.GetTable(types_[t].options.name()));
      ExpectExported(table, types_[t], model[t]);
      ExpectFound(table, types_[t], model[t],
                  Range(-kModelKeys / 2, kModelKeys / 2));
    }
  }
  AnyTable Live(size_t t) const {
    return Must(store_.OpenTable(types_[t].options));
  }

  const std::vector<ModelType> types_ = ModelTypes();
  ModelStore model_ = ModelStore(types_.size());

 private:
  int64_t Below(size_t bound) {
    return static_cast<int64_t>(random_() % bound);
  }
  Ints SomeKeys() {
    Ints keys(Below(Below(8) == 0 ? 2 * kModelKeys : 12));
    for (int64_t& key : keys) key = Below(kModelKeys) - kModelKeys / 2;
    return keys;
  }
  Ints ValuesFor(const Ints& keys) {
    Ints values(keys.size());
    for (int64_t& value : values) value = Below(1000);
    return values;
  }
  void Set(size_t t, const Ints& keys, const Ints& values) {
    for (size_t i = 0; i < keys.size(); ++i) {
      model_[t][keys[i]] = {values[i], seconds_};
    }
  }

  // By itself, or as a step of `commit`.
  void Write(size_t t, Commit* commit) {
    const Ints keys = SomeKeys();
    const Ints values = ValuesFor(keys);
    const Array k = types_[t].Keys(keys);
    const Array v = types_[t].Values(values);
    const AnyTable table = Live(t);
    const int64_t choice = Below(3);
    if (choice == 0) {
      for (const int64_t key : keys) model_[t].erase(key);
      if (commit != nullptr) commit->Remove(table, k);
      ASSERT_OK(commit != nullptr ? absl::OkStatus() : table.Remove(k));
    } else if (choice == 1 && types_[t].adds()) {
      for (size_t i = 0; i < keys.size(); ++i) {
        Set(t, {keys[i]}, {model_[t][keys[i]].value + values[i]});
      }
      if (commit != nullptr) commit->Accumulate(table, k, v);
      ASSERT_OK(commit != nullptr ? absl::OkStatus() : table.Accumulate(k, v));
    } else {
      Set(t, keys, values);
      if (commit != nullptr) commit->Insert(table, k, v);
      ASSERT_OK(commit != nullptr ? absl::OkStatus() : table.Insert(k, v));
    }
  }

  void FindOrInsert(size_t t) {
    const Ints keys = SomeKeys();
    const Ints defaults = ValuesFor(keys);
    Ints values;
    Mask wanted;
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto [row, is_new] =
          model_[t].emplace(keys[i], ModelRow{defaults[i], seconds_});
      values.push_back(row->second.value);
      wanted.push_back(is_new ? 0 : 1);
    }
    Array out = types_[t].Values(keys);
    Mask found(keys.size());
    ASSERT_OK(Live(t).FindOrInsert(types_[t].Keys(keys),
                                   types_[t].Values(defaults), out, found));
    ASSERT_EQ(found, wanted);
    ASSERT_TRUE(out == types_[t].Values(values));
  }

  // Moves one key's value to another in a transaction, which may abort.
  void Move(size_t t) {
    const ModelType& type = types_[t];
    const int64_t from = Below(kModelKeys / 2);
    const int64_t to = Below(4) == 0 ? from : -from;
    absl::Status outcome =
        Below(4) == 0 ? absl::AbortedError("") : absl::OkStatus();
    ASSERT_EQ(outcome, Live(t).Update([&](Transaction& transaction) {
      Array value = type.Values({0});
      EXPECT_OK(transaction.Find(type.Keys({from}), type.Values({0}), value));
      EXPECT_OK(transaction.Remove(type.Keys({from})));
      EXPECT_OK(transaction.Insert(type.Keys({to}), value));
      return outcome;
    }));
    if (!outcome.ok()) return;
    const int64_t value = model_[t][from].value;
    model_[t].erase(from);
    Set(t, {to}, {value});
  }

  void Load(size_t t) {
    const Ints keys = SomeKeys();
    const Ints values = ValuesFor(keys);
    const Array k = types_[t].Keys(keys);
    const Array v = types_[t].Values(values);
    if (Below(2) == 0) {
      model_[t].clear();
      ASSERT_OK(Live(t).Replace(k, v));
    } else {
      Loader loader = Must(store_.Load(types_[t].options,
                                       {LoadMode::kMerge, OnDuplicate::kLast}));
      ASSERT_OK(loader.Add(k, v));
      ASSERT_OK(loader.Finish());
    }
    Set(t, keys, values);
  }

  std::string File(size_t number) const {
    return dir_ / (std::to_string(number) + ".stow");
  }
  // Full, or a delta on the last snapshot, or on any earlier one.
  void Snapshot() {
    SnapshotOptions options;
    if (!saved_.empty() && Below(5) > 0) {
      options.base =
          File(Below(3) > 0 ? saved_.size() - 1 : Below(saved_.size()));
    }
    ASSERT_OK(store_.WriteSnapshot(File(saved_.size()), options));
    ExpectView(Must(View::Open(File(saved_.size()))), model_);
    saved_.push_back(model_);
  }

  void Restore(size_t t) {
    if (saved_.empty()) return;
    const size_t number = Below(saved_.size());
    RestoreOptions options;
    if (Below(2) == 0) {
      options.tables = {types_[t].options.name()};
      model_[t] = saved_[number][t];
    } else {
      model_ = saved_[number];
    }
    ASSERT_OK(store_.Restore(File(number), options));
    Sweep();
  }

  // Called whenever rows may have expired, so the background never finds any.
  void Sweep() {
    ASSERT_OK(store_.Compact());
    for (size_t t = 0; t < types_.size(); ++t) {
      if (!types_[t].expires()) continue;
      std::erase_if(model_[t], [this](const auto& row) {
        return seconds_ - row.second.written > kModelLifeSeconds;
      });
    }
  }

  void HoldAView() {
    if (held_) ExpectView(held_->first, held_->second);
    held_ = {Must(store_.GetView()), model_};
  }

  std::mt19937_64 random_{test::Seed() * 2 + (GetParam() == 0 ? 0 : 1)};
  std::vector<ModelStore> saved_;
  std::optional<std::pair<View, ModelStore>> held_;
};
STOWTABLE_WITH_AND_WITHOUT_BUDGET(Model);

TEST_P(Model, TheStoreAgreesWithStdMap) {
  for (size_t t = 0; t < types_.size(); ++t) Live(t);
  for (int step = 0; step < kModelSteps && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    Step();
  }
  EXPECT_OK(Must(store_.Stats()).background_error);
  ASSERT_OK(store_.Close());
  ExpectView(Must(View::Open(path_)), model_);
}

}  // namespace
}  // namespace stowtable
