#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/bytes.h"
#include "base/hash.h"
#include "embedding/fixture.h"

namespace stowtable {
namespace {

using InitialValues = WithEmbeddings<StoreTest>;
using Words = std::vector<std::string>;

// No release may change these, since untrained keys are stored nowhere.
TEST_F(InitialValues, ArePinned) {
  const auto uniform = OpenRows("u", 3, {Initializer::Uniform(-1, 2), 7});
  const auto normal = OpenRows("n", 3, {Initializer::Normal(1, 0.5), 7});
  const auto words = OpenRows("w", 2, {}, {.key_dtype = DType::kString});
  const Ints keys = {0, INT64_MIN};
  EXPECT_EQ(Vectors(uniform, keys),
            (Floats{-0x1.f29adcp-1, 0x1.80729cp+0, -0x1.8ecda4p-1,
                    -0x1.063d38p-2, 0x1.9b0ffp-1, -0x1.bbdea8p-1}));
  EXPECT_EQ(Vectors(normal, keys),
            (Floats{0x1.f742aap-1, 0x1.105e46p+0, 0x1.9db4f4p-1, 0x1.8ea23cp-1,
                    0x1.637918p-1, 0x1.21e236p+0}));
  EXPECT_EQ(
      Vectors(words, Words{"", "pear"}),
      (Floats{0x1.0d2164p+0, -0x1.27e9cp-1, 0x1.0dde7p+1, 0x1.f95674p-1}));
  const auto hashes = OpenRows("h", 3, {Initializer::Uniform(-1, 2), 7},
                               {.key_dtype = DType::kUint64});
  EXPECT_EQ(Vectors(hashes, std::vector<uint64_t>{0, 1ULL << 63}),
            Vectors(uniform, keys));
  const Floats many = Vectors(OpenRows("many", 65), Range(0, 2000));
  EXPECT_EQ(Hash(BytesOfItems(many)), 17855857018102603367U);
}

// The rule of docs/formats.md, with the C library's functions.
TEST_F(InitialValues, AreThoseThatTheManualGives) {
  const auto uniform = OpenRows("u", 2, {Initializer::Uniform(0, 1), 99});
  const auto normal = OpenRows("n", 2, {Initializer::Normal(), 99});
  const Ints keys = Range(-2000, 2000);
  const Floats uniforms = Vectors(uniform, keys);
  const Floats normals = Vectors(normal, keys);
  for (size_t i = 0; i < keys.size(); ++i) {
    uint64_t word = Hash(BytesOf(keys[i]), 99) + 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    word ^= word >> 31;
    const double low = std::ldexp(static_cast<uint32_t>(word) >> 8, -24);
    const double high = std::ldexp(word >> 40, -24);
    ASSERT_EQ(uniforms[2 * i], low);
    ASSERT_EQ(uniforms[2 * i + 1], high);
    const double radius = std::sqrt(-2 * std::log(1 - low));
    const double angle = high * std::numbers::pi / 2;
    const auto sign = [&](int bit) { return (word >> bit & 1) != 0 ? -1 : 1; };
    ASSERT_NEAR(normals[2 * i], sign(32) * radius * std::cos(angle), 2e-6);
    ASSERT_NEAR(normals[2 * i + 1], sign(33) * radius * std::sin(angle), 2e-6);
  }
}

TEST_F(InitialValues, HaveTheirDistribution) {
  Floats values =
      Vectors(OpenRows("n", 9, {Initializer::Normal(3, 2)}), Range(0, 5000));
  std::ranges::sort(values);
  // Kolmogorov and Smirnov's distance, whose 99th percentile here is 0.0077.
  double distance = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double below = std::erfc((3 - values[i]) / 2 / std::sqrt(2)) / 2;
    distance = std::max(distance, std::abs(below - (i + 0.5) / values.size()));
  }
  EXPECT_LT(distance, 0.0077);
  EXPECT_EQ(Vectors(OpenRows("c", 2, {Initializer::Constant(0.1F)}), Ints{5}),
            Floats(2, 0.1F));
}

TEST_F(InitialValues, DependOnTheSeedAndTheKeyAlone) {
  const Floats first = Vectors(OpenRows("a", 4, {.seed = 1}), Ints{-5, 6});
  const auto narrow =
      OpenRows("b", 4, {.seed = 1}, {.key_dtype = DType::kInt32});
  const Floats turned = Vectors(narrow, std::vector<int32_t>{6, 9, -5});
  EXPECT_TRUE(std::equal(first.begin(), first.begin() + 4, turned.begin() + 8));
  EXPECT_TRUE(std::equal(first.begin() + 4, first.end(), turned.begin()));
  EXPECT_NE(Vectors(OpenRows("c", 4, {.seed = 2}), Ints{-5, 6}), first);
  EXPECT_NE(Vectors(OpenRows("users", 4), Ints{1}),
            Vectors(OpenRows("items", 4), Ints{1}));
  EXPECT_EQ(RowsOf("a"), 0);
}

TEST_F(InitialValues, GoWithTheTable) {
  const Ints keys = {1, 2};
  const Floats values =
      Vectors(OpenRows("t", 3, {Initializer::Uniform(-0.1F, 0.3F)}), keys);
  Reopen({.feed_interval = absl::Milliseconds(10)});
  ASSERT_OK(store_.WriteSnapshot(dir_ / "t.stow"));
  for (const auto& view :
       {View::Open(dir_ / "t.stow"), View::Open(path_), View::Follow(path_)}) {
    const AnyTable table = Must(Must(view).GetTable({"", "t"}));
    EXPECT_EQ(Vectors(Must(Embedding::From(table)), keys), values);
  }
  ASSERT_OK(store_.RenameTable({"", "t"}, {"", "renamed"}));
  Reopen();
  EXPECT_EQ(Vectors(OpenRows("renamed", 3), keys), values);
}

TEST_F(InitialValues, AreZerosInAPlainTableUntilItIsOpenedAsAnEmbedding) {
  const AnyTable table =
      Must(store_.OpenTable({.shared_name = "t", .value_shape = {2}}));
  ASSERT_OK(table.Insert(Ints{1}, Floats{8, 9}));
  const Embedding early = Must(Embedding::From(table));
  EXPECT_EQ(Vectors(early, Ints{1, 2}), (Floats{8, 9, 0, 0}));
  OpenRows("t", 2, {Initializer::Constant(4)}, {.mode = OpenMode::kMustExist});
  EXPECT_EQ(Vectors(early, Ints{1, 2}), (Floats{8, 9, 4, 4}));
}

TEST_F(InitialValues, ThatAReplacementTookAwayAreNotGuessed) {
  const Embedding rows = OpenRows("t", 1);
  const Optimizer sgd = Train(rows, OptimizerKind::kSgd);
  ASSERT_OK(Must(store_.Load({.shared_name = "t", .value_shape = {1}},
                             {.mode = LoadMode::kReplace}))
                .Finish());
  EXPECT_ERROR(Step(sgd, {{Ints{1}, Floats{1}}}), kFailedPrecondition,
               "lost its initializer");
}

TEST_F(InitialValues, ThatDifferFromThoseStoredAreRefused) {
  OpenRows("t", 2, {Initializer::Uniform(0, 0.1F), 5});
  const TableOptions table{.shared_name = "t", .value_shape = {2}};
  EXPECT_ERROR(Embedding::Open(store_, table, kZeros), kInvalidArgument,
               R"(the initializer "uniform 0 0.1", not "constant 0")");
  EXPECT_ERROR(Embedding::Open(store_, table, {.seed = 6}), kInvalidArgument,
               "the seed 5, not 6");
  EXPECT_ERROR(
      Embedding::Open(store_, {.shared_name = "t", .value_shape = {3}}),
      kInvalidArgument, "float32[2], not int64 -> float32[3]");
  EXPECT_OK(Embedding::Open(store_, table, {Initializer::Uniform(0, 0.1F), 5}));
}

TEST_F(InitialValues, ThatMakeNoSenseAreRefused) {
  const TableOptions table{.shared_name = "t", .value_shape = {2}};
  for (const Initializer& bad :
       {Initializer::Constant(NAN), Initializer::Uniform(1, 0),
        Initializer::Uniform(-3e38F, 3e38F), Initializer::Normal(0, -1),
        Initializer::Normal(0, 1e38F), Initializer{Initializer::Kind{3}}}) {
    EXPECT_ERROR(Embedding::Open(store_, table, {bad}), kInvalidArgument,
                 "initializer");
  }
  EXPECT_TRUE(Names().empty());

  const Embedding rows = OpenRows("t", 2);
  Floats out(2);
  for (const char* text : {"", "normal 0", "cauchy 0 1", "normal 0 x"}) {
    ASSERT_OK(store_.AlterTable(
        {"", "t"}, {.attributes = {{"embedding.initializer", text}}}));
    EXPECT_ERROR(rows.Lookup(Ints{1}, out), kInvalidArgument,
                 "attribute embedding.initializer of table \"t\"");
  }
}

}  // namespace
}  // namespace stowtable
