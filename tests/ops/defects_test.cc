// Where TensorFlow 2.19 loses data, hangs or dies, and we do not. The numbers
// are those of the table in docs/tensorflow-ops.md.

#include "ops/tensors.h"

namespace stowtable::ops {
namespace {

using Defect = OpsTest;

TEST_F(Defect, Q1ReopeningChecksKindShapesAndSentinels) {
  Dense();
  ASSERT_OK(MutableHashTableOfTensors(store_, IntTable("vectors", {2})));
  Reopen();
  const auto dense = [this](const DenseAttrs& attrs, Shape value_shape = {}) {
    return MutableDenseHashTable(store_, IntTable("t", std::move(value_shape)),
                                 attrs);
  };
  EXPECT_ERROR(MutableHashTable(store_, IntTable()), kInvalidArgument,
               "made by \"MutableDenseHashTable\", not \"MutableHashTable\"");
  EXPECT_ERROR(MutableHashTableOfTensors(store_, IntTable("vectors", {3})),
               kInvalidArgument, "int64[2]");
  EXPECT_ERROR(dense(Sentinels(), {1}), kInvalidArgument, "int64[1]");
  EXPECT_ERROR(dense({Ints({-1}), Ints({-2})}), kInvalidArgument, "int64[1]");
  EXPECT_ERROR(dense(Sentinels(-3, -2)), kInvalidArgument, "empty_key");
  EXPECT_ERROR(dense(Sentinels(-1, -3)), kInvalidArgument, "deleted_key");
  EXPECT_ERROR(dense({Int(-1), Int(-2), 7}), kInvalidArgument, "power of two");
  EXPECT_OK(dense({Int(-1), Int(-2), 64, 0.5F}));
}

TEST_F(Defect, Q2EachDenseMissTakesItsOwnDefault) {
  const Handle table = Dense();
  ASSERT_OK(LookupTableInsert(store_, table, Int(2), Int(20)));
  EXPECT_EQ(
      Must(LookupTableFind(store_, table, Ints({1, 2, 3}), Ints({7, 8, 9}))),
      Ints({7, 20, 9}));
}

TEST_F(Defect, Q3ABatchWithASentinelChangesNothing) {
  const Handle table = Dense();
  ASSERT_OK(LookupTableInsert(store_, table, Int(1), Int(10)));
  EXPECT_ERROR(
      LookupTableInsert(store_, table, Ints({1, 2, -1}), Ints({0, 0, 0})),
      kInvalidArgument, "index 2 is the table's empty_key");
  EXPECT_ERROR(LookupTableRemove(store_, table, Ints({1, -2})),
               kInvalidArgument, "index 1 is the table's deleted_key");
  EXPECT_EQ(Export(table), (Entries{Ints({1}), Ints({10})}));
}

TEST_F(Defect, Q4AKeyHasOneEntry) {
  const Handle table = Dense();
  // 0 and 8 collide in eight buckets.
  ASSERT_OK(LookupTableInsert(store_, table, Ints({0, 8}), Ints({1, 2})));
  ASSERT_OK(LookupTableRemove(store_, table, Int(0)));
  ASSERT_OK(LookupTableInsert(store_, table, Int(8), Int(3)));
  EXPECT_EQ(Export(table), (Entries{Ints({8}), Ints({3})}));
  ASSERT_OK(LookupTableRemove(store_, table, Int(8)));
  EXPECT_EQ(Must(LookupTableSize(store_, table)), 0);

  // The search for 7 begins in the last row and wraps; that for 2 does not.
  ASSERT_OK(LookupTableImport(store_, table,
                              IntColumn({7, -1, 2, 2, -1, -1, -1, 7}),
                              IntColumn({70, 0, 21, 20, 0, 0, 0, 71})));
  EXPECT_EQ(Export(table), (Entries{Ints({2, 7}), Ints({21, 71})}));
}

TEST_F(Defect, Q5RemovalsNeverFillTheTable) {
  const Handle table = Dense();
  for (int64_t key = 0; key < 32; ++key) {
    ASSERT_OK(LookupTableInsert(store_, table, Int(key), Int(key)));
    ASSERT_OK(LookupTableRemove(store_, table, Int(key)));
  }
  EXPECT_EQ(Must(LookupTableFind(store_, table, Int(99), Int(5))), Int(5));
  EXPECT_OK(LookupTableRemove(store_, table, Int(99)));
}

TEST_F(Defect, Q6DenseImportTakesAnyRowsAndNoWrongShape) {
  const Handle table = Dense();
  const auto import = [&](const Tensor& keys, const Tensor& values) {
    return LookupTableImport(store_, table, keys, values);
  };
  ASSERT_OK(import(IntColumn({}), IntColumn({})));
  EXPECT_EQ(Must(LookupTableFind(store_, table, Int(1), Int(5))), Int(5));
  ASSERT_OK(LookupTableInsert(store_, table, Int(1), Int(1)));

  ASSERT_OK(import(IntColumn({5, -1, 3}), IntColumn({50, 0, 30})));
  const Tensor wide = Ints({1, 2, 3, 4}, Shape{2, 2});
  EXPECT_ERROR(import(wide, IntColumn({1, 2})), kInvalidArgument, "[2, 2]");
  EXPECT_ERROR(import(IntColumn({1, 2}), wide), kInvalidArgument, "[2, 2]");
  EXPECT_ERROR(import(Int(1), Int(1)), kInvalidArgument, "keys");
  EXPECT_ERROR(import(Ints({1}, Shape{1, 1, 1}), IntColumn({1})),
               kInvalidArgument, "[1, 1, 1]");
  EXPECT_EQ(Must(LookupTableFind(store_, table, Ints({1, 3, 5}), Int(0))),
            Ints({0, 30, 50}));
}

TEST_F(Defect, Q7ExportsAndImportsAreCopies) {
  const Handle first = Dense("first");
  const Handle second = Dense("second");
  ASSERT_OK(LookupTableInsert(store_, first, Int(1), Int(10)));
  Entries buckets = Must(LookupTableExportBuckets(store_, first));
  const Entries before = buckets;
  ASSERT_OK(LookupTableImport(store_, second, buckets.keys, buckets.values));
  ASSERT_OK(LookupTableInsert(store_, first, Int(1), Int(11)));
  EXPECT_EQ(buckets, before);
  std::ranges::fill(buckets.values.elements.as<int64_t>(), 99);
  EXPECT_EQ(Export(first).values, Ints({11}));
  EXPECT_EQ(Export(second).values, Ints({10}));
}

TEST_F(Defect, Q8SentinelsNeverBecomeEntries) {
  const Entries buckets{IntColumn({-1, 1, -2, -1}), IntColumn({0, 10, 20, 0})};
  const Handle other =
      Must(MutableDenseHashTable(store_, IntTable("other"), Sentinels(-8, -9)));
  EXPECT_ERROR(LookupTableImport(store_, other, buckets.keys, buckets.values),
               kInvalidArgument, "other sentinels");
  EXPECT_ERROR(FromBuckets(buckets, {}), kInvalidArgument, "empty_key");
  // Written with empty_key 0, and a deleted_key that is ours by chance.
  const Tensor shifted = IntColumn({0, 5, -2, 0, 0, 0, 0, 0});
  EXPECT_ERROR(FromBuckets({shifted, shifted}, Sentinels()), kInvalidArgument,
               "other sentinels");

  const Entries live = Must(FromBuckets(buckets, Sentinels()));
  const Handle plain =
      Must(MutableHashTableOfTensors(store_, IntTable("plain", {1})));
  ASSERT_OK(LookupTableImport(store_, plain, live.keys, live.values));
  EXPECT_EQ(Export(plain), (Entries{Ints({1}), IntColumn({10})}));
}

TEST_F(Defect, Q9ExportRefusesOtherDTypes) {
  const Handle table = Must(MutableHashTable(store_, IntTable()));
  EXPECT_ERROR(LookupTableExport(store_, table, DType::kString, DType::kInt64),
               kInvalidArgument, "keys are int64, not string");
  EXPECT_ERROR(LookupTableExport(store_, table, DType::kInt64, DType::kBool),
               kInvalidArgument, "values are int64, not bool");
  EXPECT_OK(LookupTableExport(store_, table, DType::kInt64, DType::kInt64));
}

TEST_F(Defect, Q10ARefusedTakeRemovesNothing) {
  const int64_t a = Add(OneEntry(1));
  const int64_t b = Add(OneEntry(2));
  const int64_t matrix = Add(NoEntries({2, 2}));
  EXPECT_ERROR(Take({a, b, 999}), kInvalidArgument, "handle 999");
  EXPECT_ERROR(Take({a, b, a}), kInvalidArgument, "repeated");
  EXPECT_ERROR(Take({a, b}, DType::kBool), kInvalidArgument, "int64, not bool");
  EXPECT_ERROR(Take({a, b, matrix}), kInvalidArgument, "rank 2");
  EXPECT_EQ(Must(Take({a, b})).values, Ints({1, 2}));
  EXPECT_OK(Take({matrix}));
}

TEST_F(Defect, Q11AddSparseRefusesIndicesOutOfBounds) {
  for (const int64_t index : {-1, 4}) {
    EXPECT_ERROR(
        AddSparseToTensorsMap(store_, map_,
                              {IntColumn({3, index}), Ints({1, 2}), Ints({4})}),
        kInvalidArgument, "sparse_indices[1]");
  }
  EXPECT_TRUE(Must(store_.ListTables()).empty());
}

TEST_F(Defect, Q12HugeShapesAreErrors) {
  const int64_t tall = Add(NoEntries({int64_t{1} << 40, 1}));
  const int64_t wide = Add(NoEntries({1, int64_t{1} << 40}));
  EXPECT_ERROR(Take({tall, wide}), kInvalidArgument, "overflows");
  EXPECT_OK(Take({tall}));

  const int64_t deepest = Add(NoEntries(Shape(kMaxSparseRank, 1)));
  EXPECT_EQ(Must(Take({deepest})).shape, Ints(Shape(254, 1)));
  EXPECT_ERROR(AddSparseToTensorsMap(store_, map_, NoEntries(Shape(254, 1))),
               kInvalidArgument, "rank 254");

  for (const int64_t rows : {kMaxSparseRows + 1, INT64_MAX}) {
    EXPECT_ERROR(AddManySparseToTensorsMap(store_, map_, NoEntries({rows, 1})),
                 kInvalidArgument, "past the limit");
  }
}

TEST_F(Defect, Q13EachPrivateOpeningIsANewTable) {
  TableAttrs attrs = IntTable("");
  attrs.node_name = "MutableHashTableV2";
  const Handle first = Must(MutableHashTable(store_, attrs));
  const Handle second = Must(MutableHashTable(store_, attrs));
  ASSERT_OK(LookupTableInsert(store_, first, Int(1), Int(1)));
  EXPECT_EQ(Must(LookupTableSize(store_, first)), 1);
  EXPECT_EQ(Must(LookupTableSize(store_, second)), 0);
  EXPECT_TRUE(Must(store_.ListTables()).empty());
}

}  // namespace
}  // namespace stowtable::ops
