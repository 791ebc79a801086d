// Finding, inserting and removing rows of every type.

#include <sys/mman.h>

#include <algorithm>
#include <random>

#include "api/fixture.h"

namespace stowtable {
namespace {

using namespace std::string_literals;
using Rows = StoreTest;
using StringTable = Table<std::string, std::string>;

// Any bits at all, NaNs with payloads included.
Array RandomElements(DType dtype, size_t count, std::mt19937_64& random) {
  Array array(dtype, count);
  if (dtype == DType::kString) {
    for (std::string& text : array.as<std::string>()) {
      text.resize(random() % 40);
      for (char& c : text) c = "\0\1a\xff"[random() % 4];
    }
    return array;
  }
  auto* bytes = static_cast<uint8_t*>(array.data());
  for (size_t i = 0; i < count * DTypeSize(dtype); ++i) {
    bytes[i] = random() % (dtype == DType::kBool ? 2 : 256);
  }
  return array;
}

// Six elements in ascending order, among them all that others reserve.
Array EdgeKeys(DType dtype) {
  if (dtype == DType::kInt32) {
    return Array(std::vector<int32_t>{INT32_MIN, -2, -1, 0, 1, INT32_MAX});
  }
  if (dtype == DType::kInt64) {
    return Array(Ints{INT64_MIN, -2, -1, 0, 1, INT64_MAX});
  }
  if (dtype == DType::kUint64) {
    return Array(std::vector<uint64_t>{0, 1, INT64_MAX, 1ULL << 63,
                                       UINT64_MAX - 1, UINT64_MAX});
  }
  return Array(std::vector{""s, "\0"s, "\0\0"s, "\0\1"s, "a"s, "\xff"s});
}

// Takes no memory, however large.
class ZeroPages {
 public:
  explicit ZeroPages(size_t size)
      : size_(size),
        data_(::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                     0)) {
    if (data_ == MAP_FAILED) throw std::bad_alloc();
  }
  ZeroPages(const ZeroPages&) = delete;
  ZeroPages& operator=(const ZeroPages&) = delete;
  ~ZeroPages() { ::munmap(data_, size_); }

  const char* data() const { return static_cast<const char*>(data_); }

 private:
  size_t size_;
  void* data_;
};

struct TypedRows {
  TableOptions options;
  Array keys;
  Array values;
  size_t rows;
};

// The first row is absent and the rest are there.
void ExpectAllButTheFirst(const Store& store, const TypedRows& wrote) {
  SCOPED_TRACE(wrote.options.shared_name);
  const AnyTable table = Must(store.OpenTable(wrote.options));
  const auto rest = [&wrote](const Array& all) {
    const size_t width = all.size() / wrote.rows;
    return Array(Elements(all).Slice(width, all.size() - width));
  };
  Array out(wrote.values.dtype(), wrote.values.size());
  const Array zero(out.dtype(), 1);
  Mask found(wrote.rows, 9);
  ASSERT_OK(table.Find(wrote.keys, zero, out, found));
  Array wanted(out.dtype(), out.size() / wrote.rows);
  wanted.Append(rest(wrote.values));
  EXPECT_EQ(out, wanted);
  EXPECT_EQ(found[0], 0);
  EXPECT_EQ(std::ranges::count(found, 1), std::ssize(found) - 1);

  Array keys;
  EXPECT_EQ(Must(Must(table.Export()).Next(keys, out)), wrote.rows - 1);
  EXPECT_EQ(keys, rest(wrote.keys));
  EXPECT_EQ(out, rest(wrote.values));
}

class RowsByKeyType : public StoreTest,
                      public testing::WithParamInterface<DType> {};

TEST_P(RowsByKeyType, GoWithEveryValueTypeAndShape) {
  std::mt19937_64 random(test::Seed());
  const std::pair<Shape, size_t> value_shapes[] = {
      {{}, 1}, {{3}, 3}, {{2, 0}, 0}, {{2, 2, 5}, 20}};
  const std::pair<Shape, size_t> key_shapes[] = {
      {{}, 1}, {{2}, 2}, {{1, 3}, 3}};
  std::vector<TypedRows> tables;
  const auto add = [&](DType dtype, size_t variant) {
    const auto& [key_shape, key_width] = key_shapes[variant % 3];
    const auto& [value_shape, value_width] = value_shapes[variant % 4];
    const size_t rows = 6 / key_width;
    tables.push_back({{.shared_name = std::string(DTypeName(dtype)) +
                                      std::to_string(variant),
                       .key_dtype = GetParam(),
                       .value_dtype = dtype,
                       .key_shape = key_shape,
                       .value_shape = value_shape},
                      EdgeKeys(GetParam()),
                      RandomElements(dtype, rows * value_width, random),
                      rows});
    const TypedRows& wrote = tables.back();
    const AnyTable table = Must(store_.OpenTable(wrote.options));
    ASSERT_OK(table.Insert(wrote.keys, wrote.values));
    ASSERT_OK(table.Remove(Elements(wrote.keys).Slice(0, key_width)));
  };
  for (uint8_t dtype = 1; dtype < 16; ++dtype) add(DType{dtype}, dtype);
  for (size_t variant = 0; variant < 4; ++variant) add(DType::kString, variant);

  // From the cache, from the journal, and from folded rows.
  for (int pass = 0; pass < 3; ++pass) {
    for (const TypedRows& wrote : tables) ExpectAllButTheFirst(store_, wrote);
    if (pass == 1) {
      ASSERT_OK(store_.Compact());
    }
    if (pass < 2) Reopen();
  }
}

INSTANTIATE_TEST_SUITE_P(, RowsByKeyType,
                         testing::Values(DType::kInt32, DType::kInt64,
                                         DType::kUint64, DType::kString),
                         [](const auto& dtype) {
                           return std::string(DTypeName(dtype.param));
                         });

TEST_F(Rows, NoKeyIsReserved) {
  const Ints numbers = {INT64_MIN, -2, -1, 0, 1, INT64_MAX};
  const IntTable table = OpenInts();
  EXPECT_EQ(Lookup(table, numbers), Ints(6, -1));
  ASSERT_OK(table.Insert(numbers, Range(0, 6)));
  const StringTable strings =
      Must(store_.OpenTable<std::string, std::string>({.shared_name = "s"}));
  EXPECT_EQ(Must(strings.Get("")), std::nullopt);
  ASSERT_OK(strings.Put("", ""));
  ASSERT_OK(store_.Compact());
  Reopen();
  EXPECT_EQ(Lookup(OpenInts(), numbers), Range(0, 6));
  EXPECT_EQ(Must(Must(StringTable::From(store_.GetTable({"", "s"}))).Get("")),
            "");
}

TEST_F(Rows, RepeatedAbsentAndNoKeysAreFine) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Insert({1, 2, 1, 3, 1}, {10, 20, 11, 30, 12}));
  ASSERT_OK(table.Remove({2, 9, 2}));
  ASSERT_OK(table.Insert(Ints{}, Ints{}));
  ASSERT_OK(table.Remove(Ints{}));
  EXPECT_EQ(Lookup(table, {}), Ints{});
  EXPECT_EQ(Lookup(table, {1, 2, 1}), (Ints{12, -1, 12}));
  EXPECT_TRUE(Holds(table, {{1, 12}, {3, 30}}));
}

TEST_F(Rows, ADefaultIsAnElementAValueOrOnePerKey) {
  const IntTable table = OpenInts("t", {.value_shape = {2}});
  ASSERT_OK(table.Put(2, {20, 21}));
  const Ints keys = {1, 2, 3};
  Ints out(6);
  Mask found(3, 9);
  ASSERT_OK(table.Find(keys, 7, out, found));
  EXPECT_EQ(out, (Ints{7, 7, 20, 21, 7, 7}));
  EXPECT_EQ(found, (Mask{0, 1, 0}));
  ASSERT_OK(table.Find(keys, {7, 8}, out));
  EXPECT_EQ(out, (Ints{7, 8, 20, 21, 7, 8}));
  ASSERT_OK(table.Find(keys, Range(0, 6), out));
  EXPECT_EQ(out, (Ints{0, 1, 20, 21, 4, 5}));
  EXPECT_ERROR(table.Find(keys, {1, 2, 3}, out), kInvalidArgument, "default");
  EXPECT_EQ(Must(table.Size()), 1);
}

TEST_F(Rows, WrongTypesAndSizesChangeNothing) {
  const AnyTable table = OpenInts();
  const Ints two = {1, 2};
  Ints out(1);
  Mask found(1);
  EXPECT_ERROR(table.Insert(two, out), kInvalidArgument, "2 keys");
  EXPECT_ERROR(table.Replace(two, out), kInvalidArgument, "2 keys");
  EXPECT_ERROR(table.Insert(two, std::vector<double>(2)), kInvalidArgument,
               "int64, not float64");
  EXPECT_ERROR(table.Remove(std::vector<int32_t>(2)), kInvalidArgument,
               "int64, not int32");
  EXPECT_ERROR(table.Find(two, two, out), kInvalidArgument, "room");
  EXPECT_ERROR(table.Contains(two, found), kInvalidArgument, "found");
  EXPECT_TRUE(Holds(OpenInts(), {}));
}

TEST_F(Rows, PlainMapCalls) {
  const auto flags =
      Must(store_.OpenTable<std::string, bool>({.shared_name = "f"}));
  EXPECT_TRUE(Must(flags.empty()));
  ASSERT_OK(flags.Put("on", true));
  ASSERT_OK(flags.Put("off"s, false));
  ASSERT_OK(flags.Put("gone", true));
  ASSERT_OK(flags.Erase("gone"));
  EXPECT_FALSE(Must(flags.empty()));
  EXPECT_EQ(Must(flags.Get("on")), true);
  EXPECT_EQ(Must(flags.Get("off")), false);
  EXPECT_EQ(Must(flags.Get("gone")), std::nullopt);
  EXPECT_TRUE(Must(flags.Contains("off")));
  EXPECT_FALSE(Must(flags.Contains("gone")));
  std::string seen;
  auto rows = flags.Rows();
  for (const auto [key, value] : rows) {
    seen += key[0] + std::to_string(value[0]);
  }
  EXPECT_OK(rows.status());
  EXPECT_EQ(seen, "off0on1");

  const IntTable pairs = OpenInts("t", {.value_shape = {2}});
  Ints out = {5, 5};
  EXPECT_FALSE(Must(pairs.Get(1, out)));
  EXPECT_EQ(out, (Ints{0, 0}));
  EXPECT_ERROR(pairs.Get(1), kInvalidArgument, "room");
}

TEST_F(Rows, TheIndexFollowsItsSettings) {
  const auto buckets = [](const IntTable& table) {
    return Must(table.Stats()).buckets;
  };
  const IntTable roomy = OpenInts("roomy", {.initial_num_buckets = 10'000});
  const int64_t initial = buckets(roomy);
  EXPECT_GE(initial, 10'000);
  EXPECT_LT(initial, 20'000);
  const Ints keys = Range(0, 7000);
  ASSERT_OK(roomy.Insert(keys, keys));
  EXPECT_EQ(buckets(roomy), initial);

  const IntTable sparse = OpenInts("sparse", {.max_load_factor = 0.1F});
  const IntTable full = OpenInts("full", {.max_load_factor = 0.999F});
  EXPECT_LT(buckets(sparse), 1000);
  ASSERT_OK(sparse.Insert(keys, keys));
  ASSERT_OK(full.Insert(keys, keys));
  EXPECT_GE(buckets(sparse), 69'999);
  EXPECT_LT(buckets(full), 20'000);
  EXPECT_EQ(Lookup(full, keys), keys);
}

TEST_F(Rows, KeysHaveALimit) {
  const StringTable table =
      Must(store_.OpenTable<std::string, std::string>({.shared_name = "s"}));
  const std::string longest(kMaxKeyBytes, 'k');
  ASSERT_OK(table.Put(longest, "v"));
  EXPECT_ERROR(table.Insert({"fine", longest + "k"}, {"v", "v"}),
               kInvalidArgument, "index 1");
  ASSERT_OK(store_.Compact());
  Reopen();
  const StringTable again = Must(StringTable::From(store_.GetTable({"", "s"})));
  EXPECT_EQ(Must(again.Size()), 1);
  EXPECT_EQ(Must(again.Get(longest)), "v");
}

TEST_F(Rows, ValuesHaveALimit) {
  Reopen({.durability = Durability::kProcessCrash});
  const auto table =
      Must(store_.OpenTable<int64_t, std::string>({.shared_name = "s"}));
  const ZeroPages zeros(kMaxValueBytes + 1);
  const std::string_view longest(zeros.data(), kMaxValueBytes);
  EXPECT_ERROR(table.Put(1, std::string_view(zeros.data(), kMaxValueBytes + 1)),
               kInvalidArgument, "limit");
  EXPECT_TRUE(Must(table.empty()));
  ASSERT_OK(table.Put(1, longest));
  EXPECT_TRUE(Must(table.Contains(1)));
  ASSERT_OK(store_.DropTable({"", "s"}));
}

TEST_F(Rows, BatchesHaveALimit) {
  constexpr int64_t kRowBytes = 1 << 20;
  const AnyTable table = Must(store_.OpenTable({.shared_name = "t",
                                                .value_dtype = DType::kUint8,
                                                .value_shape = {kRowBytes}}));
  // The keys take it past.
  const ZeroPages zeros(kMaxBatchBytes);
  EXPECT_ERROR(table.Insert(Range(0, kMaxBatchBytes / kRowBytes),
                            {DType::kUint8, zeros.data(), kMaxBatchBytes}),
               kInvalidArgument, "limit");
  EXPECT_EQ(Must(table.Size()), 0);
}

}  // namespace
}  // namespace stowtable
