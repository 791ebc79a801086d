// What the recorded scenarios cannot show: durability, and meeting the core
// API.

#include <set>

#include "ops/tensors.h"

namespace stowtable::ops {
namespace {

TEST_F(OpsTest, ACoreTableServesAsAnyKindThatFits) {
  const auto core =
      Must(store_.OpenTable<int64_t, int64_t>({.shared_name = "t"}));
  ASSERT_OK(core.Insert({-1, 1}, {5, 6}));
  const Handle bare{.name = "t"};
  EXPECT_EQ(Must(LookupTableFind(store_, bare, Int(-1), Int(0))), Int(5));
  EXPECT_OK(MutableHashTable(store_, IntTable()));
  EXPECT_ERROR(MutableHashTable(store_, {.shared_name = "t"}), kInvalidArgument,
               "float32");
  EXPECT_ERROR(LookupTableExportBuckets(store_, bare), kInvalidArgument,
               "not dense");

  // The table has no sentinels, so the handle's apply.
  const Handle dense = Dense();
  EXPECT_ERROR(LookupTableFind(store_, dense, Int(-1), Int(0)),
               kInvalidArgument, "empty_key");
  EXPECT_ERROR(LookupTableExportBuckets(store_, dense), kInvalidArgument,
               "empty_key");
  ASSERT_OK(LookupTableImport(store_, dense, IntColumn({-1, 9, -2, -1}),
                              IntColumn({0, 90, 3, 0})));
  EXPECT_EQ(Must(core.Size()), 1);
  EXPECT_EQ(Must(core.Get(9)), 90);
}

TEST_F(OpsTest, SentinelsAndSettingsStayWithTheTable) {
  const DenseAttrs dense{Strings({"", std::string(1, '\0')}),
                         Strings({"gone", ""}), 16};
  TableAttrs attrs = IntTable();
  attrs.key_dtype = DType::kString;
  ASSERT_OK(MutableDenseHashTable(store_, attrs, dense));
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  ASSERT_OK(Store::RestoreNew(dir_ / "s.stow", dir_ / "copy"));
  const Store copy = Must(Store::Open(dir_ / "copy"));
  const Handle bare{.name = "t"};
  EXPECT_ERROR(LookupTableRemove(copy, bare, dense.deleted_key),
               kInvalidArgument, "deleted_key");
  EXPECT_EQ(Must(LookupTableExportBuckets(copy, bare)).keys.shape,
            (Shape{16, 2}));
}

TEST_F(OpsTest, MalformedSentinelAttributesAreDataLoss) {
  ASSERT_OK(
      store_.OpenTable({.shared_name = "t",
                        .attributes = {{"tf.kind", "MutableDenseHashTable"},
                                       {"tf.empty_key", "short"}}}));
  EXPECT_ERROR(LookupTableSize(store_, {.name = "t"}), kDataLoss, "empty_key");
}

TEST_F(OpsTest, TensorFlowsOwnLimitsAreLifted) {
  const Handle table = Must(MutableDenseHashTable(
      store_,
      {.shared_name = "t",
       .value_dtype = DType::kString,
       .value_shape = {1, 2}},
      {Ints({0, 0}, Shape{2, 1}), Ints({0, 1}, Shape{2, 1}), 4}));
  const Entries entries{Ints({1, 2}, Shape{1, 2, 1}),
                        Strings({"a", "b"}, Shape{1, 1, 2})};
  ASSERT_OK(LookupTableImport(store_, table, entries.keys, entries.values));
  EXPECT_EQ(Export(table), entries);
  const Entries buckets = Must(LookupTableExportBuckets(store_, table));
  ASSERT_OK(LookupTableImport(store_, table, buckets.keys, buckets.values));
  EXPECT_EQ(Export(table), entries);

  const auto rows = Must(AddManySparseToTensorsMap(store_, map_, OneEntry(7)));
  EXPECT_EQ(Must(Take(rows)), OneEntry(7));
}

TEST_F(OpsTest, ATensorMustFillItsShape) {
  const Handle table = Dense();
  for (const Shape& shape :
       {Shape{3}, Shape{-1, -2}, Shape{INT64_MAX, INT64_MAX, 2}}) {
    EXPECT_ERROR(LookupTableRemove(store_, table, Ints({1, 2}, shape)),
                 kInvalidArgument, "2 elements");
  }
  EXPECT_ERROR(LookupTableRemove(store_, table, {}), kInvalidArgument, "dtype");
  EXPECT_ERROR(MutableHashTable(store_, IntTable("v", {2})), kInvalidArgument,
               "OfTensors");
  EXPECT_ERROR(MutableHashTable(store_, {.use_node_name_sharing = true}),
               kInvalidArgument, "node_name");
}

TEST_F(OpsTest, SparseHandlesSurviveAndAreNeverIssuedAgain) {
  const int64_t kept = Add(OneEntry(5));
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  std::set<int64_t> issued = {kept};
  for (int round = 0; round < 4; ++round) {
    const int64_t handle = Add(OneEntry(round));
    EXPECT_TRUE(issued.insert(handle).second);
    ASSERT_OK(Take({handle}));
    if (round == 1) {
      ASSERT_OK(store_.Compact());
    } else if (round == 2) {
      ASSERT_OK(store_.Restore(dir_ / "s.stow"));
    }
    Reopen();
    EXPECT_ERROR(Take({handle}), kInvalidArgument, "already taken");
  }
  EXPECT_EQ(Must(Take({kept})).values, Ints({5}));
}

TEST_F(OpsTest, ACutOrPaddedSparseRowIsDataLoss) {
  const int64_t handle =
      Add({IntColumn({0, 1}), Strings({"ab", ""}), Ints({2})});
  const auto rows = Must(Table<int64_t, std::string>::From(
      store_.GetTable({"", "map", Namespace::kSparseMaps})));
  const std::string whole = Must(rows.Get(handle)).value();
  for (size_t size = 0; size <= whole.size(); ++size) {
    ASSERT_OK(rows.Put(
        handle, size < whole.size() ? whole.substr(0, size) : whole + "x"));
    EXPECT_ERROR(Take({handle}, DType::kString), kDataLoss, "malformed");
  }
  ASSERT_OK(rows.Put(handle, "\2" + whole.substr(1)));
  EXPECT_ERROR(Take({handle}, DType::kString), kUnimplemented, "format 2");
}

}  // namespace
}  // namespace stowtable::ops
