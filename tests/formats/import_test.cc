// What holds for an import of any format.

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/status.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

using Importing = WithStore;

// A pipe with a path, large enough to take a test's bytes before any are read.
class TestPipe {
 public:
  TestPipe() {
    EXPECT_EQ(::pipe(ends_.data()), 0);
    EXPECT_GT(::fcntl(ends_[1], F_SETPIPE_SZ, 1 << 20), 0);
  }
  TestPipe(const TestPipe&) = delete;
  TestPipe& operator=(const TestPipe&) = delete;
  ~TestPipe() {
    for (const int end : ends_) ::close(end);
  }

  void WriteAndClose(std::string_view bytes) {
    EXPECT_EQ(::write(ends_[1], bytes.data(), bytes.size()), std::ssize(bytes));
    ::close(std::exchange(ends_[1], -1));
  }
  std::string path() const { return fmt::format("/dev/fd/{}", ends_[0]); }

 private:
  std::array<int, 2> ends_{};
};

// More rows than one batch, so that some have reached the loader.
std::string ManyCsvRows() {
  std::string text = "k,v\n";
  for (int i = 0; i < 5000; ++i) text += fmt::format("{0},{0}\n", i);
  return text;
}

TEST_F(Importing, TheNameTellsTheFormatOrCandidatesAreListed) {
  EXPECT_REFUSED(Import({"a.txt"}), "word2vec, glove, fasttext, vocab");
  EXPECT_REFUSED(Import({"a.bin"}), "word2vec-binary (a fastText model");
  EXPECT_REFUSED(Import({"-"}), "npy, safetensors, raw");
  EXPECT_REFUSED(Import({"a.csv", "b.npy"}), "a.csv is csv, but b.npy is npy");
  EXPECT_REFUSED(Import({"a.vec"}, {.tensor = "x"}), "--tensor does not apply");
  EXPECT_REFUSED(Import({}), "no file");
  EXPECT_ERROR(ImportFiles(store_, {.shared_name = "t"}, {dir_ / "no.csv"}),
               kNotFound, "no.csv");
  EXPECT_ERROR(ParseFormat("xml"), kInvalidArgument, "word2vec-binary, glove");
  EXPECT_EQ(Import({File("A.CSV.GZ", Gzip("k,v\na,1\n"))}),
            "string -> int64: a=1");
}

TEST_F(Importing, ModesCreateMergeAndReplace) {
  const std::string second = File("2.csv", "k,v\n2,5\n3,6\n");
  EXPECT_EQ(Import({File("1.csv", "k,v\na,1\n2,2\n")},
                   {.mode = LoadMode::kMerge, .value_dtype = DType::kFloat16}),
            "string -> float16: 2=2.0 a=1.0");
  EXPECT_ERROR(ImportFiles(store_, {.shared_name = "t"}, {second}),
               kAlreadyExists, "--mode");
  EXPECT_REFUSED(
      Import({File("3.csv", "k,x,y\nb,1,2\n")}, {.mode = LoadMode::kMerge}),
      "the values have shape [2], but the table's have []");
  EXPECT_REFUSED(
      Import({second}, {.mode = LoadMode::kMerge, .value_dtype = DType::kInt8}),
      "float16");
  EXPECT_EQ(Import({second}, {.mode = LoadMode::kMerge}),
            "string -> float16: 2=5.0 3=6.0 a=1.0");
  EXPECT_EQ(Import({second}, {.mode = LoadMode::kReplace}),
            "int64 -> int64: 2=5 3=6");
}

TEST_F(Importing, ReplacingKeepsTheTablesSettings) {
  ASSERT_OK(store_.OpenTable({.shared_name = "t",
                              .time_to_live = absl::Hours(1),
                              .attributes = {{"owner", "ranking"}}}));
  EXPECT_EQ(
      Import({File("a.csv", "k,v\n1,0.5\n")}, {.mode = LoadMode::kReplace}),
      "int64 -> float32: 1=0.5");
  const TableOptions now = Must(store_.ListTables()).at(0).options;
  EXPECT_EQ(now.time_to_live, absl::Hours(1));
  EXPECT_EQ(now.attributes.at("owner"), "ranking");
}

TEST_F(Importing, AFailureOrADryRunChangesNothing) {
  const std::string before = Import({File("old.csv", "k,v\n1,1\n")});
  for (const LoadMode mode : {LoadMode::kReplace, LoadMode::kMerge}) {
    EXPECT_REFUSED(
        Import({File("bad.csv", ManyCsvRows() + "9\n")}, {.mode = mode}),
        "bad.csv: line 5002: ");
    const std::string good = File("good.csv", ManyCsvRows());
    const auto stop = [](int64_t, int64_t) { return false; };
    for (const ImportOptions& options :
         {ImportOptions{.mode = mode, .read_progress = stop},
          ImportOptions{.mode = mode, .store_progress = stop}}) {
      EXPECT_ERROR(ImportFiles(store_, {.shared_name = "t"}, {good}, options),
                   kCancelled, "");
    }
    EXPECT_EQ(Import({good}, {.mode = mode, .dry_run = true}), before);
  }
  EXPECT_REFUSED(Import({File("empty.csv", "")}, {.mode = LoadMode::kReplace}),
                 "no rows");
  EXPECT_EQ(Show(Must(store_.GetTable({.shared_name = "t"}))), before);
}

TEST_F(Importing, ARepeatedKeyNamesBothPlaces) {
  const std::string a = File("a.csv", "k,v\nfig,1\npear,2\n");
  const std::string b = File("b.csv", "K,V\n\n\npear,3\n");
  const std::string refusal = Import({a, b});
  EXPECT_REFUSED(refusal, "\"pear\"");
  EXPECT_REFUSED(refusal, "line 3 of " + a);
  EXPECT_REFUSED(refusal, "line 4 of " + b);
  const ImportResult result =
      Must(ImportFiles(store_, {.shared_name = "t"}, {a, b},
                       {.on_duplicate = OnDuplicate::kLast}));
  EXPECT_EQ(result.rows_read, 3);
  EXPECT_EQ(result.rows, 2);
  EXPECT_EQ(Show(Must(store_.GetTable({.shared_name = "t"}))),
            "string -> int64: fig=1 pear=3");
}

TEST_F(Importing, ShardsMustHaveTheSameColumns) {
  const std::vector<std::string> shards = {File("a.csv", "k,x,y\n1,1,2\n"),
                                           File("b.csv", "k,y,x\n2,4,3\n")};
  EXPECT_REFUSED(Import(shards), "b.csv: line 1: the columns differ");
  EXPECT_EQ(Import(shards, {.value_columns = {"x", "y"}}),
            "int64 -> int64[2]: 1=[1, 2] 2=[3, 4]");
}

TEST_F(Importing, TheLastRowOfAPipeCanStillWidenTheDTypes) {
  const std::string text = ManyCsvRows() + "007,1\n8e3,0.5\n";
  for (const std::string& bytes : {text, Gzip(text)}) {
    TestPipe pipe;
    pipe.WriteAndClose(bytes);
    const std::string rows = Import(
        {pipe.path()}, {.format = Format::kCsv, .mode = LoadMode::kReplace});
    EXPECT_TRUE(rows.starts_with("string -> float32: 0=0.0 007=1.0 1=1.0 10="))
        << rows.substr(0, 200);
    EXPECT_EQ(std::count(rows.begin(), rows.end(), '='), 5002);
  }
}

TEST_F(Importing, ASilentPipeCanBeCancelled) {
  const TestPipe pipe;
  EXPECT_ERROR(
      ImportFiles(store_, {.shared_name = "t"}, {pipe.path()},
                  {.format = Format::kGlove,
                   .read_progress = [](int64_t, int64_t) { return false; }}),
      kCancelled, "");
}

TEST_F(Importing, ProgressCountsTheBytesOfAllFiles) {
  std::pair<int64_t, int64_t> last;
  ASSERT_OK(ImportFiles(store_, {.shared_name = "t"},
                        {File("a.vec", "1 1\na 1\n"), File("b.vec", "0 1\n")},
                        {.read_progress = [&](int64_t done, int64_t total) {
                          last = {done, total};
                          return true;
                        }}));
  EXPECT_EQ(last.first, 12);
  EXPECT_EQ(last.second, 12);
}

}  // namespace
}  // namespace stowtable::test
