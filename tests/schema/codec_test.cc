#include "schema/codec.h"

#include <algorithm>

#include "support/support.h"

namespace stowtable {
namespace {

using namespace std::string_literals;

// Every key of `width` elements from `ascending`, in order, must encode to
// ascending bytes and decode to itself.
template <typename T>
void ExpectOrderKept(const std::vector<T>& ascending, int64_t width) {
  std::vector<T> keys;
  size_t count = 1;
  for (int64_t i = 0; i < width; ++i) count *= ascending.size();
  for (size_t key = 0; key < count; ++key) {
    for (size_t unit = count / ascending.size(); unit > 0;
         unit /= ascending.size()) {
      keys.push_back(ascending[key / unit % ascending.size()]);
    }
  }
  const Codec codec({.key_dtype = kDTypeOf<T>, .key_shape = {width}});
  Encoded encoded;
  ASSERT_OK(codec.EncodeKeys(keys, encoded));
  ASSERT_EQ(encoded.column().size(), count);
  for (size_t i = 1; i < count; ++i) {
    ASSERT_LT(encoded.column()[i - 1], encoded.column()[i]) << i;
  }
  Array decoded;
  ASSERT_OK(codec.DecodeKeys(encoded.column(), decoded));
  EXPECT_EQ(decoded, Array(keys));
}

std::string EncodedKey(const TableOptions& options, Elements key) {
  Encoded encoded;
  EXPECT_OK(Codec(options).EncodeKeys(key, encoded));
  return std::string(encoded.column()[0]);
}

TEST(Codec, KeysSortAsTheirBytes) {
  for (const int64_t width : {1, 2, 3}) {
    ExpectOrderKept<int32_t>({INT32_MIN, -256, -1, 0, 1, 255, 256, INT32_MAX},
                             width);
    ExpectOrderKept<int64_t>(
        {INT64_MIN, -(1LL << 32), -1, 0, 128, 1LL << 32, INT64_MAX}, width);
    ExpectOrderKept<uint64_t>(
        {0, 1, 128, 1ULL << 32, INT64_MAX, 1ULL << 63, UINT64_MAX}, width);
    ExpectOrderKept<std::string>({"", "\0"s, "\0\0"s, "\0\1"s, "\0\xff"s, "\1",
                                  "a", "a\0"s, "ab", "\x80", "\xff"},
                                 width);
  }
}

TEST(Codec, TheStoredFormOfKeysIsFixed) {
  EXPECT_EQ(EncodedKey({}, std::vector<int64_t>{258}), "\x80\0\0\0\0\0\1\2"s);
  EXPECT_EQ(EncodedKey({.key_dtype = DType::kInt32}, std::vector<int32_t>{-2}),
            "\x7f\xff\xff\xfe");
  EXPECT_EQ(EncodedKey({.key_dtype = DType::kUint64},
                       std::vector<uint64_t>{UINT64_MAX - 1}),
            "\xff\xff\xff\xff\xff\xff\xff\xfe");
  EXPECT_EQ(EncodedKey({.key_dtype = DType::kString}, std::vector{"a\0"s}),
            "a\0"s);
  EXPECT_EQ(EncodedKey({.key_dtype = DType::kString, .key_shape = {2}},
                       std::vector{"a\0"s, ""s}),
            "a\0\xff\0\1\0\1"s);
}

TEST(Codec, BytesThatNoEncodingMakesAreDataLoss) {
  const Codec codec({.value_dtype = DType::kString, .value_shape = {2}});
  for (const std::string& bytes :
       {""s, "abcd"s, "ab\0\1"s, "a\0\1b\0"s, "\0\1\0\2"s, "\0\1\0\1x"s,
        "\0\1\0\1\0\1"s}) {
    ColumnBuffer column(kVariableWidth);
    column.Add(bytes);
    Array values;
    EXPECT_ERROR(codec.DecodeValues(column.column(), values), kDataLoss,
                 "malformed");
  }
}

TEST(Codec, NothingIsConverted) {
  const Codec codec({.key_shape = {2}, .value_shape = {3}});
  const Array keys(DType::kInt64, 4);
  EXPECT_EQ(test::Must(codec.CountRows(keys, Array(DType::kFloat32, 6))), 2U);
  EXPECT_ERROR(codec.CountRows(Array(DType::kInt32, 4)), kInvalidArgument,
               "int64, not int32");
  EXPECT_ERROR(codec.CountRows(Array(DType::kInt32, 0)), kInvalidArgument,
               "int64, not int32");
  EXPECT_ERROR(codec.CountRows(Array(DType::kUint64, 4)), kInvalidArgument,
               "int64, not uint64");
  EXPECT_ERROR(codec.CountRows(Array(DType::kInt64, 3)), kInvalidArgument,
               "whole keys");
  EXPECT_ERROR(codec.CountRows(keys, Array(DType::kFloat64, 6)),
               kInvalidArgument, "float32, not float64");
  EXPECT_ERROR(codec.CountRows(keys, Array(DType::kFloat32, 5)),
               kInvalidArgument, "6 value elements, not 5");
}

TEST(Codec, ABoolIsZeroOrOne) {
  const Codec codec({.value_dtype = DType::kBool});
  Encoded encoded;
  EXPECT_OK(codec.EncodeValues(std::vector<uint8_t>{0, 1}, 2, encoded));
  EXPECT_ERROR(codec.EncodeValues(std::vector<uint8_t>{1, 2}, 2, encoded),
               kInvalidArgument, "index 1");
}

TEST(Codec, AVectorOfStringsIsLimitedAsAWhole) {
  const Codec codec({.key_dtype = DType::kString, .key_shape = {2}});
  // Each element takes two more bytes.
  std::vector<std::string> key(2, std::string(kMaxKeyBytes / 2 - 2, 'k'));
  Encoded encoded;
  EXPECT_OK(codec.EncodeKeys(key, encoded));
  key[1] += 'k';
  EXPECT_ERROR(codec.EncodeKeys(key, encoded), kInvalidArgument, "limit");
}

TEST(Codec, KeysAreDescribedSafely) {
  const auto describe = [](const TableOptions& options, Elements key) {
    return Codec(options).DescribeKey(EncodedKey(options, key));
  };
  EXPECT_EQ(describe({}, std::vector<int64_t>{-5}), "-5");
  EXPECT_EQ(describe({.key_dtype = DType::kUint64},
                     std::vector<uint64_t>{UINT64_MAX}),
            "18446744073709551615");
  EXPECT_EQ(describe({.key_shape = {2}}, std::vector<int64_t>{1, 2}), "[1, 2]");
  EXPECT_EQ(describe({.key_dtype = DType::kString}, std::vector{"\x1b\xff"s}),
            R"("\x1b\xff")");
}

}  // namespace
}  // namespace stowtable
