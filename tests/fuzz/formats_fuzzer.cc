// The readers of other programs' files. An input is a byte that picks the
// format, a byte that picks options, and then the file.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/status.h"
#include "formats/element.h"
#include "formats/escape.h"
#include "formats/readers.h"
#include "fuzz/fuzz.h"

namespace stowtable::test {
namespace {

using namespace std::string_literals;

// All but raw arrays, which have no syntax, and Parquet, which is pyarrow's.
constexpr int kFuzzedFormats = static_cast<int>(Format::kRaw);

// Checks that whatever was read can be written as text and read again.
class RowChecker final : public formats::Destination {
 public:
  absl::Status Begin(const TableOptions& type) override {
    type_ = type;
    return absl::OkStatus();
  }

  absl::Status Add(Elements keys, Elements values,
                   std::span<const int64_t> places) override {
    const size_t key_size = formats::CountOf(type_.key_shape);
    const size_t value_size = formats::CountOf(type_.value_shape);
    Require(keys.size() == places.size() * key_size &&
                values.size() == places.size() * value_size,
            "rows are whole");
    Require(std::is_sorted(places.begin(), places.end()), "places ascend");
    const Elements value = values.Slice(0, value_size);
    Require(formats::IsUtf8(RowToJson(type_, keys.Slice(0, key_size), value)),
            "JSON is UTF-8");
    if (value.dtype() != DType::kString) {
      const std::string text = ToDisplayText(value, type_.value_shape);
      const auto again = ParseText(text, value.dtype(), type_.value_shape);
      Require(again.ok() && (*again == Array(value) ||
                             text.find("nan") != std::string::npos),
              "numbers survive as text");
    }
    return absl::OkStatus();
  }

 private:
  TableOptions type_;
};

// A path that holds these bytes until the next call.
std::string AsFile(std::string_view bytes) {
  static const int fd = ::memfd_create("input", MFD_CLOEXEC);
  Require(::ftruncate(fd, 0) == 0 &&
              ::pwrite(fd, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "the input can be stored");
  return fmt::format("/dev/fd/{}", fd);
}

void ReadAs(Format format, uint8_t choice, std::string_view bytes) {
  const std::string path = AsFile(bytes);
  ImportOptions options{.allow_nan = (choice & 0x20) != 0};
  if (const auto dtype = static_cast<DType>(choice & 0x1f);
      !DTypeName(dtype).empty()) {
    options.value_dtype = dtype;
  }
  // Numbers that are no dtype choose other options.
  if ((choice & 0x1f) >= 29) {
    options.token_numbers = static_cast<TokenNumbers>((choice & 0x1f) - 29);
  }
  options.no_header = (choice & 0x1f) == 28;
  options.allow_extra_rows = (choice & 0x1f) == 27;
  if ((choice & 0x1f) == 26) {
    options.tensor = "v";
    options.key_column = "k";
  }
  if ((choice & 0x40) != 0) options.key_dtype = DType::kInt32;
  if ((choice & 0x80) != 0) options.keys_file = path;
  RowChecker rows;
  const absl::Status status =
      formats::ReadFiles(format, {path}, options, {}, rows).status();
  Require(status.ok() || absl::IsInvalidArgument(status),
          "bad input is INVALID_ARGUMENT");
  const std::string_view message = Message(status);
  Require(std::none_of(message.begin(), message.end(),
                       [](uint8_t c) { return c < ' '; }),
          "messages are safe on a terminal");
}

// Each of the first four holds "a\nb\n". The last has the arrays k and v.
constexpr std::string_view kBzip2 =
    "425a68393141592653593c854112000001410000103000200030cc0c7a82717724538509"
    "03c8541120";
constexpr std::string_view kXz =
    "fd377a585a000004e6d6b446020021010c0000008f98419c010003610a620a00448e2cb5"
    "ada0cdac00011c046f2c9cc11fb6f37d010000000004595a";
constexpr std::string_view kZstd = "28b52ffd2004210000610a620a";
constexpr std::string_view kTarGz =
    "1f8b08000000000002032b63a03d300002331313300d04e834109820b141e2668646e60c"
    "0a0674701b436971496211d04a86910912b992b81846c1281805a360148c380000a7ee0a"
    "4100080000";
constexpr std::string_view kNpz =
    "504b0304140000000000000021009f870e063d0000003d000000050000006b2e6e707993"
    "4e554d5059010032007b276465736372273a277c5331272c27666f727472616e5f6f7264"
    "6572273a46616c73652c277368617065273a28312c297d61504b03041400000000000000"
    "210088b6c1f83d0000003d00000005000000762e6e7079934e554d5059010032007b2764"
    "65736372273a277c7531272c27666f727472616e5f6f72646572273a46616c73652c2773"
    "68617065273a28312c297d62504b01021403140000000000000021009f870e063d000000"
    "3d0000000500000000000000000000008001000000006b2e6e7079504b01021403140000"
    "0000000000210088b6c1f83d0000003d0000000500000000000000000000008001600000"
    "00762e6e7079504b0506000000000200020066000000c00000000000";

std::string FromHex(std::string_view hex) {
  return formats::FromHex(hex).value_or("");
}

std::string SeedFor(Format format, const std::string& file, char choice = 0) {
  return std::string{static_cast<char>(format), choice} + file;
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  const std::string npy =
      "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 1, 2), }\n";
  const std::string tensors =
      R"({"t":{"dtype":"F16","shape":[2,2],"data_offsets":[0,8]}})";
  // "a 1\n"
  const std::string gzip =
      "\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\x54\x30\xe4\x02\0\x36\xe7\x1b\xbc\x04\0\0\0"s;
  return {
      SeedFor(Format::kWord2Vec, "2 2\na 0.5 -1e3 \r\nb c 2 inf\n"),
      SeedFor(Format::kWord2VecBinary, "2 1\na \0\0\x80?\nb \0\0\0@"s),
      SeedFor(Format::kGlove, "\xef\xbb\xbf. . 0.5 1\n\n7 2 3"),
      SeedFor(Format::kGlove, gzip),
      SeedFor(Format::kVocab, FromHex(kBzip2)),
      SeedFor(Format::kVocab, FromHex(kXz)),
      SeedFor(Format::kVocab, FromHex(kZstd)),
      SeedFor(Format::kVocab, FromHex(kTarGz)),
      SeedFor(Format::kNpy, FromHex(kNpz), 26),
      SeedFor(Format::kVocab, "<unk>\t0\n\xe2\x96\x81\t-1.5\n"),
      SeedFor(Format::kVocab, "  1 b\r  0 a\r", 29),
      SeedFor(Format::kVocab, R"({"a": 1, "\u0120": 0})"),
      SeedFor(Format::kVocab, R"({"added_tokens": [{"id": 1, "content": "b"}],
                  "model": {"vocab": [["a", -0.5]], "merges": [["a", "b"]]}})"),
      SeedFor(Format::kVocab, "<html>\n<<<<<<< a\nb\n=======\n>>>>>>>\n"),
      SeedFor(Format::kTsv, "1\t1\n2\t0\n", '\x9b'),
      SeedFor(Format::kNpy,
              "\x93NUMPY\x01\0\x34\0"s +
                  "{'descr':'<i2','fortran_order':False,'shape':(2,)} \nabcd",
              '\x80'),
      SeedFor(
          Format::kNpy,
          "\x93NUMPY\x01\0\x34\0"s +
              "{'descr':'<U1','fortran_order':False,'shape':(1,)} \n\xe9\0\0\0"s,
          '\x80'),
      SeedFor(Format::kCsv, ",id,v\n0,17.0,\"[[1. 2.]\n [3. 4.]]\"\n"),
      SeedFor(Format::kCsv, "a,\"array([np.float32(1.5), 2], dtype=f)\"\n"),
      SeedFor(Format::kCsv, "1,\"a\\\"\",\"{1,2}\"\n", 28),
      SeedFor(Format::kCsv, "k,v\n\"a\\\" \\\\\",0.5\n7.3E+17,1\n"),
      SeedFor(Format::kJsonl, R"({"key": 1.0, "value": "[1, 2]"})", 12),
      SeedFor(Format::kVocab, "[PAD]\n\n\xe9\x9b\xa8\r\n"),
      SeedFor(Format::kCsv, "k,x,y,\n1,2,3\n,,\n\"'=a\"\"\n\",0.5,1,\n"),
      SeedFor(Format::kCsv, "sep=;\nk; x\n1; 1,234\n2; 0,5\n"),
      SeedFor(Format::kTsv, "k\tv\n\"\t\"a\"\"\"\n", 16),
      SeedFor(Format::kTsv, "0.5\t1\n2\t3\n", '\x80'),
      SeedFor(Format::kJsonl,
              R"({"key": [1, 2], "value": [[1, "inf"], [2.5, 3]], "x": {}})"),
      SeedFor(Format::kJsonl,
              R"({"key": null, "key_hex": "ff", "value": [1, 2]})", 14),
      SeedFor(Format::kNpy, "\x93NUMPY\x01\0"s + static_cast<char>(npy.size()) +
                                '\0' + npy + "abcdefgh"),
      SeedFor(Format::kSafetensors, static_cast<char>(tensors.size()) +
                                        std::string(7, '\0') + tensors +
                                        "abcdefgh")};
}

}  // namespace stowtable::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  stowtable::test::ReadAs(
      static_cast<stowtable::Format>(data[0] % stowtable::test::kFuzzedFormats),
      data[1], {reinterpret_cast<const char*>(data) + 2, size - 2});
  return 0;
}
