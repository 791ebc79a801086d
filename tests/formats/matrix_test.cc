// npy, safetensors and raw arrays.

#include <filesystem>
#include <numeric>

#include "base/status.h"
#include "formats/element.h"
#include "formats/file_limits.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

using enum Format;

std::string Safetensors(const std::string& header, const std::string& data) {
  return Bytes<uint64_t>({header.size()}) + header + data;
}

std::string TwoTensors() {
  return Safetensors(
      R"({"b": {"dtype": "BF16", "shape": [2], "data_offsets": [2, 6]},
          "__metadata__": {"shape": "round"},
          "a": {"dtype": "I8", "shape": [1, 2], "data_offsets": [0, 2]}})",
      Bytes<int8_t>({-1, 2}) + Bytes<uint16_t>({0x3f80, 0xc000}));
}

TEST(Npy, ByteOrderAndDTypes) {
  EXPECT_EQ(Read(kNpy, Npy("'>i2'", "(2L,)", "\x01\x02\xff\xfe")),
            "int64 -> int16: 0=258 1=-2");
  EXPECT_EQ(Read(kNpy, Npy("'>c8'", "(1,)", Bytes<uint32_t>({0x803f, 0xc0}))),
            "int64 -> complex64: 0=[1.0, -2.0]");
  EXPECT_EQ(Read(kNpy, Npy("'<f2'", "(1, 1)", Bytes<uint16_t>({0x3c00}))),
            "int64 -> float16[1]: 0=[1.0]");
  const std::string bare = Npy("'<V2'", "(1,)", Bytes<uint16_t>({0x3f80}));
  EXPECT_REFUSED(Read(kNpy, bare), "--value-dtype bfloat16");
  EXPECT_EQ(Read(kNpy, bare, {.value_dtype = DType::kBFloat16}),
            "int64 -> bfloat16: 0=1.0");
  EXPECT_REFUSED(Read(kNpy, Npy("'|O'", "(1,)", "")), "\"|O\"");
  EXPECT_REFUSED(Read(kNpy, Npy("[('a', '<f4')]", "(1,)", "")), "plain array");
  EXPECT_REFUSED(Read(kNpy, Npy("'|b1'", "(1,)", "\x02")), "fit in bool");
}

TEST(Npy, ConversionRoundsFloatsAndNothingElse) {
  const std::string file = Npy("'<f8'", "(2,)", Bytes<double>({3, 0.1}));
  EXPECT_EQ(Read(kNpy, file, {.value_dtype = DType::kFloat32}),
            "int64 -> float32: 0=3.0 1=0.1");
  EXPECT_REFUSED(Read(kNpy, file, {.value_dtype = DType::kInt32}),
                 "row 2 of 2: \"0.1\" does not fit in int32");
  EXPECT_REFUSED(Read(kNpy, file, {.value_dtype = DType::kString}), "cannot");
  EXPECT_REFUSED(Read(kNpy, Npy("'<f8'", "(1,)", Bytes<double>({1e39})),
                      {.value_dtype = DType::kFloat32}),
                 "does not fit");
}

TEST(Npy, FortranOrderOfAnyRankFromAFileOrAStream) {
  const std::string file =
      Npy("'|u1'", "(2, 2, 3)",
          Bytes<uint8_t>({0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11}), true);
  for (const std::string& bytes : {file, Gzip(file)}) {
    EXPECT_EQ(Read(kNpy, bytes),
              "int64 -> uint8[2, 3]: 0=[[0, 1, 2], [3, 4, 5]] "
              "1=[[6, 7, 8], [9, 10, 11]]");
  }
}

TEST(Npy, AFileOfAnotherLengthIsRefused) {
  for (const bool fortran : {false, true}) {
    const std::string whole = Npy("'<i2'", "(2, 2)", "abcdefgh", fortran);
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_REFUSED(Read(kNpy, whole.substr(0, size)), "input: ");
    }
    EXPECT_REFUSED(Read(kNpy, Gzip(whole.substr(0, whole.size() - 1))),
                   "1 bytes short");
    EXPECT_REFUSED(Read(kNpy, whole + "x"), "more follows");
  }
}

TEST(Npy, Limits) {
  std::string header = "{'descr':'|u1','fortran_order':False,'shape':(1,)}";
  header.resize(formats::kMaxNpyHeaderBytes, ' ');
  EXPECT_EQ(Read(kNpy, NpyWithHeader(header) + "a"), "int64 -> uint8: 0=97");
  EXPECT_REFUSED(Read(kNpy, NpyWithHeader(header + " ") + "a"), "the limit");
  EXPECT_REFUSED(Read(kNpy, Npy("'<f4'", "()", "abcd")), "single number");
  EXPECT_REFUSED(Read(kNpy, Npy("'<f4'", "(99999999999, 0)", "")), "no elem");
  EXPECT_REFUSED(Read(kNpy, Npy("'<f4'", "(1, 4294967296, 4294967296)", "")),
                 "past the limit");
  EXPECT_REFUSED(Read(kNpy, Npy("'<f4'", "(99999999999, 9999999)", "", true)),
                 "short of its data");
}

TEST(Safetensors, ATensorIsChosenByName) {
  EXPECT_EQ(Read(kSafetensors, TwoTensors(), {.tensor = "a"}),
            "int64 -> int8[2]: 0=[-1, 2]");
  EXPECT_EQ(Read(kSafetensors, Gzip(TwoTensors()), {.tensor = "b"}, "x\ny\n"),
            "string -> bfloat16: x=1.0 y=-2.0");
  EXPECT_REFUSED(Read(kSafetensors, TwoTensors()), "one of \"a\", \"b\"");
  EXPECT_REFUSED(Read(kSafetensors, TwoTensors(), {.tensor = "c"}),
                 "no tensor is named \"c\"");
}

TEST(Safetensors, AFileOfAnotherLengthIsRefused) {
  const std::string whole = TwoTensors();
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_REFUSED(Read(kSafetensors, whole.substr(0, size), {.tensor = "a"}),
                   "input: ");
  }
  EXPECT_REFUSED(Read(kSafetensors, whole + "x", {.tensor = "a"}), "more");
}

TEST(Safetensors, TheHeaderIsChecked) {
  const auto read = [](const std::string& fields, size_t size = 0) {
    std::string header = R"({"t": {)" + fields + "}}";
    header.resize(std::max(size, header.size()), ' ');
    return Read(kSafetensors, Safetensors(header, "a"));
  };
  const std::string place = R"("shape": [1], "data_offsets": [0, 1])";
  const std::string sound = R"("dtype": "U8", )" + place;
  EXPECT_EQ(read(sound, formats::kMaxSafetensorsHeaderBytes),
            "int64 -> uint8: 0=97");
  EXPECT_REFUSED(read(sound, formats::kMaxSafetensorsHeaderBytes + 1), "limit");
  EXPECT_REFUSED(read(place), "lacks a dtype");
  EXPECT_REFUSED(read(R"("dtype": "F8_E4M3", )" + place), "\"F8_E4M3\"");
  EXPECT_REFUSED(read(R"("dtype": "F32", )" + place), "takes 4 bytes");
  EXPECT_REFUSED(read(R"("shape": [-1])"), "shape is malformed");
  EXPECT_REFUSED(read(sound + ", " + place), "comes twice");
}

using Matrices = WithStore;

TEST_F(Matrices, FortranOrderLargerThanOneBlock) {
  constexpr size_t kRows = 2100;
  constexpr size_t kWidth = 1000;
  std::vector<int64_t> columns(kRows * kWidth);
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i] = static_cast<int64_t>(i % kRows * kWidth + i / kRows);
  }
  ASSERT_OK(ImportFiles(store_, {.shared_name = "t"},
                        {File("m.npy", Npy("'<i8'", "(2100, 1000)",
                                           formats::BytesOf(columns), true))}));
  std::iota(columns.begin(), columns.end(), 0);
  EXPECT_TRUE(ContentOf(Must(store_.GetTable({.shared_name = "t"}))).values ==
              Array(columns));
}

TEST_F(Matrices, RowNumbersAndKeysRunOnThroughShards) {
  const std::string a = File("a.npy", Npy("'|u1'", "(2,)", "ab"));
  const std::string b = File("b.npy", Npy("'|u1'", "(1,)", "c"));
  EXPECT_REFUSED(Import({a, File("c.npy", Npy("'|i1'", "(1,)", "c"))}),
                 "c.npy: int8 values, after uint8");
  EXPECT_EQ(Import({a, b}), "int64 -> uint8: 0=97 1=98 2=99");
  EXPECT_EQ(Import({a, b}, {.mode = LoadMode::kReplace,
                            .keys_file = File("keys", "x\ny\nz\n")}),
            "string -> uint8: x=97 y=98 z=99");
}

TEST_F(Matrices, RawShardsByNamePrefixOrFolder) {
  const std::string one = dir_ / "emb_mht_1of3";
  const std::string two = dir_ / "emb_mht_2of3";
  // This key's bytes begin as gzip does.
  WriteFile(one + "-keys", Bytes<int64_t>({0x088b1f, -1}));
  WriteFile(one + "-values", Bytes<float>({1, 2, 3, 4}));
  WriteFile(two + "-keys", Bytes<int64_t>({5}));
  WriteFile(two + "-values", Bytes<float>({5, 6}));
  File("emb_mht_3of3-keys", "");
  File("emb_mht_3of3-values", "");
  const std::string rows =
      "int64 -> float32[2]: -1=[3.0, 4.0] 5=[5.0, 6.0] 559903=[1.0, 2.0]";
  const LoadMode mode = LoadMode::kReplace;
  EXPECT_EQ(Import({dir_.path()}), rows);
  EXPECT_EQ(Import({one, two}, {.format = kRaw, .mode = mode}), rows);
  EXPECT_EQ(
      Import({one + "-keys", one + "-values", two + "-keys"}, {.mode = mode}),
      rows);
  File("emb_Adam_m_mht_1of3-keys", "");
  EXPECT_REFUSED(Import({dir_.path()}, {.mode = mode}), "holds both");
}

TEST_F(Matrices, RawSizesMustAgree) {
  File("key", Bytes<int32_t>({1, 2, 3}));
  EXPECT_REFUSED(Import({dir_.path()}), "emb_vector");
  File("emb_vector", Bytes<float>({1, 2, 3, 4}));
  EXPECT_REFUSED(Import({dir_.path()}), "not whole int64 keys");
  EXPECT_REFUSED(Import({dir_.path()}, {.key_dtype = DType::kInt32}),
                 "16 bytes do not make 3 equal rows of float32");
  File("emb_vector", Bytes<float>({1, 2, 3}));
  EXPECT_REFUSED(Import({dir_ / "key"},
                        {.key_dtype = DType::kInt32, .value_shape = Shape{2}}),
                 "--value-shape is [2]");
  EXPECT_EQ(Import({dir_ / "key"}, {.key_dtype = DType::kInt32}),
            "int32 -> float32[1]: 1=[1.0] 2=[2.0] 3=[3.0]");
}

TEST_F(Matrices, ARawFolderMustHaveEveryShard) {
  const std::string keys =
      File("v_mht_1of3_rank0_size1-keys", Bytes<int64_t>({1}));
  File("v_mht_1of3_rank0_size1-values", Bytes<float>({2}));
  EXPECT_REFUSED(Import({dir_.path()}), "lacks the shard \"v_mht_2of3_rank0");
  EXPECT_EQ(Import({keys}), "int64 -> float32[1]: 1=[2.0]");
}

TEST_F(Matrices, AnotherRawDTypeNeedsItsShape) {
  File("key", Bytes<int64_t>({1}));
  File("emb_vector", Bytes<int16_t>({2, 3}));
  ImportOptions options{.value_dtype = DType::kInt16};
  EXPECT_REFUSED(Import({dir_.path()}, options), "pass --value-shape");
  options.value_shape = Shape{2};
  EXPECT_EQ(Import({dir_.path()}, options), "int64 -> int16[2]: 1=[2, 3]");
}

}  // namespace
}  // namespace stowtable::test
