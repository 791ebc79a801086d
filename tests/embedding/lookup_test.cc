#include <cmath>

#include "embedding/fixture.h"
#include "stowtable/shard.h"

namespace stowtable {
namespace {

class Pooled : public WithEmbeddings<StoreTest> {
 protected:
  void SetUp() override {
    ASSERT_OK(rows_.table().Insert(Ints{1, 2}, Floats{1, 10, 2, 20}));
  }
  Floats Pool(const Bags& bags) const {
    Floats out(2 * bags.offsets.size(), NAN);
    EXPECT_OK(rows_.Lookup(keys_, bags, out));
    return out;
  }

  const Embedding rows_ = OpenRows("t", 2, {Initializer::Constant(4)});
  const Ints keys_ = {1, 2, 2, 9};
  const Ints offsets_ = {0, 2, 2, 4};
  const Floats weights_ = {3, 1, 2, -2};
};

TEST_F(Pooled, SumsAndMeans) {
  EXPECT_EQ(Pool({offsets_}), (Floats{3, 30, 0, 0, 6, 24, 0, 0}));
  EXPECT_EQ(Pool({offsets_, Pooling::kMean}),
            (Floats{1.5, 15, 0, 0, 3, 12, 0, 0}));
  EXPECT_EQ(Pool({offsets_, Pooling::kSum, weights_}),
            (Floats{5, 50, 0, 0, -4, 32, 0, 0}));
  EXPECT_EQ(Pool({offsets_, Pooling::kMean, weights_}),
            (Floats{1.25, 12.5, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(RowsOf("t"), 2);
}

TEST_F(Pooled, GradientsGoBackByTheSameFactors) {
  const Floats gradient = {4, 8, 99, 99, 1, 2, 99, 99};
  const Floats weights = {3, 1, 2, 2};
  ASSERT_OK(Step(Train(rows_, OptimizerKind::kSgd),
                 {{keys_, gradient, Bags{offsets_, Pooling::kMean, weights}}}));
  EXPECT_EQ(Vectors(rows_, Ints{1, 2, 9}), (Floats{-2, 4, 0.5, 17, 3.5, 3}));
}

TEST_F(Pooled, WrongBagsAreRefused) {
  Floats out(4);
  const auto pool = [&](const Ints& offsets, const Floats& weights = {}) {
    return rows_.Lookup(keys_, {offsets, Pooling::kSum, weights}, out);
  };
  EXPECT_ERROR(pool({}), kInvalidArgument, "first offset");
  EXPECT_ERROR(pool({1, 2}), kInvalidArgument, "first offset");
  EXPECT_ERROR(pool({0, 5}), kInvalidArgument, "offset 1 is 5");
  EXPECT_ERROR(pool({0, -1}), kInvalidArgument, "offset 1 is -1");
  EXPECT_ERROR(pool({0, 1, 2}), kInvalidArgument, "room for 6 floats, not 4");
  EXPECT_ERROR(pool({0, 1}, {1}), kInvalidArgument, "as many weights");
  EXPECT_ERROR(pool({0, 1}, {1, 1, NAN, 1}), kInvalidArgument, "weight 2");
  EXPECT_OK(rows_.Lookup(Ints{}, Bags{}, {}));
}

using OpeningAnEmbedding = WithEmbeddings<StoreTest>;

TEST_F(OpeningAnEmbedding, NeedsScalarKeysAndVectorsOfFloats) {
  for (TableOptions table :
       {TableOptions{}, TableOptions{.value_shape = {0}},
        TableOptions{.value_shape = {2, 2}},
        TableOptions{.value_dtype = DType::kFloat16, .value_shape = {2}},
        TableOptions{.key_shape = {2}, .value_shape = {2}}}) {
    table.shared_name = "t";
    EXPECT_ERROR(Embedding::Open(store_, table), kInvalidArgument, "float32");
  }
  EXPECT_TRUE(Names().empty());
  EXPECT_ERROR(Embedding::From(OpenInts()), kInvalidArgument, "int64 -> int64");
}

TEST_F(OpeningAnEmbedding, NeverTakesAShardForTheWhole) {
  OpenRows("t", 2, {},
           {.attributes = {{kShardIndexAttribute, "1"},
                           {kShardCountAttribute, "2"}}});
  EXPECT_ERROR(
      Embedding::Open(store_, {.shared_name = "t", .value_shape = {2}}),
      kInvalidArgument, R"(is shard "1 of 2", not "0 of 1")");
}

}  // namespace
}  // namespace stowtable
