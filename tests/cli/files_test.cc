#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "absl/strings/escaping.h"
#include "cli/shell.h"

namespace stowtable::test {
namespace {

std::string HexOf(const void* bytes, size_t size) {
  return absl::BytesToHexString({static_cast<const char*>(bytes), size});
}

// The key's bytes or decimal digits, a space, and the value's bytes, in hex.
std::string RowLine(const Json& row) {
  const Json& key = row["key"];
  const std::string text =
      key.is_string() ? key.get<std::string>() : key.dump();
  std::string line = key.is_null() ? row["key_hex"].get<std::string>()
                                   : HexOf(text.data(), text.size());
  line += ' ';
  if (row["value"].is_array()) {
    for (const float element : row["value"]) line += HexOf(&element, 4);
  } else {
    const int64_t value = row["value"];
    line += HexOf(&value, 8);
  }
  return line + '\n';
}

std::string SortedLines(const Json& rows) {
  std::vector<std::string> lines;
  for (const Json& row : rows) lines.push_back(RowLine(row));
  std::sort(lines.begin(), lines.end());
  return fmt::to_string(fmt::join(lines, ""));
}

// As text, in which 17, 17.0 and "17" differ. The samples' numbers all have
// few enough digits to print alike.
std::set<std::string> SortedRows(const Json& rows) {
  std::set<std::string> sorted;
  for (const Json& row : rows) sorted.insert(row.dump());
  return sorted;
}

class CliFiles : public ShellTest {
 protected:
  // The import that an entry of cases.json or expected.json describes.
  std::string ImportScript(const std::string& source, const Json& entry) const {
    const Json& file = entry["file"];
    const std::vector<std::string> files =
        file.is_array() ? file : Json::array({file});
    return fmt::format(
        "cd '{}'; stowtable import '{}' t {} {}", source, folder_ / "data",
        fmt::join(files, " "),
        fmt::join(entry["flags"].get<std::vector<std::string>>(), " "));
  }

  Json Rows(const std::string& store) const {
    std::istringstream lines(Out("stowtable export " + store + " t - --json"));
    Json rows = Json::array();
    for (std::string line; std::getline(lines, line);) {
      rows.push_back(Json::parse(line));
    }
    return rows;
  }
};

TEST_F(CliFiles, AwkwardFilesGiveTheirRowsOrNameTheirLine) {
  const std::string source = SourcePath("tests/formats/awkward");
  const Json cases = Json::parse(ReadFile(source + "/cases.json"));
  ASSERT_EQ(cases.size(), 24U);
  for (const Json& entry : cases) {
    SCOPED_TRACE(entry["name"].get<std::string>());
    const std::string import = ImportScript(source, entry);
    if (entry.contains("rows")) {
      Out(import);
      const Json rows = Rows("data");
      EXPECT_EQ(SortedLines(rows), SortedLines(entry["rows"]));
      EXPECT_EQ(rows[0]["key"].is_number(),
                entry["rows"][0]["key"].is_number());
      std::filesystem::remove_all(folder_ / "data");
    } else {
      const Json& line = entry["error"]["line"];
      EXPECT_TRUE(
          Fails(import, line.is_null() ? "row 3" : "line " + line.dump()));
      ASSERT_EQ(Out("ls -A"), "");
    }
  }
}

// tests/python runs the cases of Parquet, which this command cannot read.
TEST_F(CliFiles, UsersFilesGiveTheirRowsOrNameTheCause) {
  const std::string source = SourcePath("tests/formats/user-files");
  const Json cases = Json::parse(ReadFile(source + "/cases.json"));
  ASSERT_EQ(cases.size(), 42U);
  // Of the cases that may go either way, these are refused.
  const std::set<std::string> refused = {
      "pandas-index",  "jsonl-numbers-as-text", "shard-order",
      "padded-matrix", "extra-text-column",     "jsonl-list-as-text"};
  for (const Json& entry : cases) {
    const std::string name = entry["name"];
    SCOPED_TRACE(name);
    const std::string import = ImportScript(source, entry);
    if (entry["format"] == "parquet") {
      EXPECT_TRUE(Fails(import, "pip install"));
    } else if (entry.contains("rows") && !refused.contains(name)) {
      Out(import);
      EXPECT_EQ(SortedRows(Rows("data")), SortedRows(entry["rows"]));
      std::filesystem::remove_all(folder_ / "data");
    } else {
      const Exit exit = Sh(import);
      const Json& error = entry["error"];
      const std::vector<std::string> mentions = error["mentions"];
      EXPECT_EQ(exit.status, 1);
      EXPECT_TRUE(error["line"].is_null() ||
                  Has(exit.err, "line " + error["line"].dump()));
      EXPECT_TRUE(std::any_of(mentions.begin(), mentions.end(),
                              [&](auto& word) { return Has(exit.err, word); }))
          << exit.err;
    }
    ASSERT_EQ(Out("ls -A"), "");
  }
}

TEST_F(CliFiles, TheFlagsThatRefusalsNameReachTheReader) {
  Write("m.csv", "1,2\n3,4\n0,0\n");
  Write("keys", "b 9\na 7\n");
  Out("stowtable import data m m.csv --keys keys --token-numbers counts "
      "--allow-extra-rows;"
      "stowtable import data n m.csv --no-header --key-column 2 --key-dtype "
      "uint64");
  EXPECT_EQ(Out("stowtable get data m a; stowtable get data n 4"),
            "a\t[3, 4]\n4\t3\n");
}

TEST_F(CliFiles, RealFilesSurviveImportSnapshotRestoreAndExport) {
  const std::string source = SourcePath("../shared/real-files");
  if (!std::filesystem::exists(source)) GTEST_SKIP() << "no " << source;
  const Json entries = Json::parse(ReadFile(source + "/expected.json"));
  ASSERT_FALSE(entries.empty());
  for (const Json& entry : entries) {
    Out(ImportScript(source, entry));
    Out("stowtable snapshot data t.stow; stowtable restore t.stow copy");
    const std::string lines = SortedLines(Rows("copy"));
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256(reinterpret_cast<const unsigned char*>(lines.data()), lines.size(),
           digest);
    EXPECT_EQ(HexOf(digest, sizeof digest),
              entry["rows_sha256"].get<std::string>())
        << entry["file"];
    Out("rm -r data copy t.stow");
  }
}

TEST_F(CliFiles, ModesCreateMergeAndReplace) {
  MakeWords();
  Write("more.vec", "2 2\nferry 5 6\npier 7 8\n");
  const std::string import = "stowtable import data words more.vec";
  EXPECT_TRUE(Fails(import, "already exists; pass --mode replace or merge\n"));
  Out(import + " --mode merge");
  EXPECT_EQ(Out("stowtable export data words - --format glove | cut -d' ' -f1"),
            "ferry\nharbour\npier\n");
  Out(import + " --mode replace");
  EXPECT_TRUE(Fails("stowtable get data words harbour", "no key"));
  EXPECT_EQ(Out("stowtable get data words ferry"), "ferry\t[5.0, 6.0]\n");
}

TEST_F(CliFiles, ABadFileOrADryRunLeavesTheStoreAsItWas) {
  MakeWords();
  Write("good.vec", "1 2\nferry 5 6\n");
  Write("bad.vec", "2 2\nferry 5 6\npier 7 x\n");
  Out("stowtable snapshot data before.stow");
  for (const std::string mode : {"merge", "replace"}) {
    const std::string import = "stowtable import data words --mode " + mode;
    EXPECT_TRUE(Fails(import + " bad.vec", "line 3"));
    EXPECT_TRUE(Has(Out(import + " good.vec --dry-run"), "would import 1 row"));
  }
  EXPECT_EQ(Out("stowtable diff before.stow data"),
            "words: the same, 2 rows\n");
}

TEST_F(CliFiles, ABadFileOrADryRunLeavesNoNewStore) {
  Out("mkdir empty");
  for (const std::string store : {"absent", "empty"}) {
    const std::string import = " | stowtable import " + store + " t - ";
    EXPECT_TRUE(Fails("echo {" + import + "--format jsonl", "line 1"));
    EXPECT_EQ(JsonOut("seq 3" + import + "--format vocab --dry-run")["rows"],
              3);
    EXPECT_EQ(Out("find . -mindepth 1"), "./empty\n");
  }
  Out("seq 3 | stowtable import empty t - --format vocab");
  EXPECT_EQ(Out("stowtable get empty t 3"), "3\t2\n");
}

TEST_F(CliFiles, EveryImportFlagReachesTheReader) {
  Write("a.csv", "Title\nx;id;y;z\n1,5;7;nan;a\n2,5;7;3;b\n");
  const Json report = JsonOut(
      "stowtable import data t --value-columns y,x a.csv --key-column id "
      "--skip-lines 1 --allow-nan --on-duplicate last --key-dtype int32 "
      "--value-dtype float16 --value-shape 2,1 --decimal-mark , "
      "--memory-budget 64MB");
  EXPECT_EQ(report, Json::parse(R"({
    "container": "localhost", "name": "t", "format": "csv",
    "key_dtype": "int32", "key_shape": [],
    "value_dtype": "float16", "value_shape": [2, 1],
    "rows_read": 2, "rows": 1, "dry_run": false})"));
  EXPECT_EQ(Out("stowtable get data t 7"), "7\t[[3.0], [2.5]]\n");
}

TEST_F(CliFiles, AMatrixWithItsKeysComesBack) {
  MakeWords();
  const std::string file = " words m.safetensors --keys keys.txt --tensor e";
  Out("stowtable export data" + file + "; stowtable import copy" + file);
  EXPECT_EQ(Out("stowtable diff data copy"), "words: the same, 2 rows\n");
}

TEST_F(CliFiles, AFailedExportKeepsWhatWasThere) {
  Out("seq 5000 | stowtable import data t - --format vocab;"
      "stowtable snapshot data t.stow; rm -r data; echo old > t.csv");
  EXPECT_TRUE(Fails("ulimit -f 1; stowtable export t.stow t t.csv", "t.csv"));
  EXPECT_TRUE(Fails("stowtable export t.stow t ./t.stow --format csv",
                    "the snapshot being read"));
  EXPECT_EQ(Out("ls -A; cat t.csv"), "t.csv\nt.stow\nold\n");
  Out("stowtable verify t.stow");
}

TEST_F(CliFiles, AnExportSparesTheStoreThatItReads) {
  MakeWords();
  Out("ln -s data/db/CURRENT link");
  for (const std::string file :
       {"data/db/CURRENT", "data/db/new", "./data/STORE", "link",
        "a --keys data/STORE"}) {
    EXPECT_TRUE(Fails("stowtable export data words --format csv " + file,
                      "the store being read"));
  }
  Out("stowtable export data words data/db.csv && stowtable verify data");
}

TEST_F(CliFiles, AnExportFollowsALinkAndKeepsTheMode) {
  MakeWords();
  Out("umask 022; touch a.csv; chmod 600 a.csv; ln -s a.csv b.csv;"
      "stowtable export data words b.csv");
  EXPECT_EQ(Out("stat -c %a a.csv; readlink b.csv; wc -l < a.csv"),
            "600\na.csv\n3\n");
}

TEST_F(CliFiles, DevStdoutGetsOnlyTheData) {
  MakeWords();
  EXPECT_EQ(Out("stowtable export data words /dev/stdout --format csv"),
            Out("stowtable export data words - --format csv"));
}

TEST_F(CliFiles, ANamedPipeIsAwaitedUntilASignal) {
  // The store appears just before the pipe is opened.
  const std::string start =
      "stowtable import new t in.csv & "
      "for _ in {1..2000}; do [ -e new/STORE ] && break; sleep 0.01; done; "
      "sleep 0.3; ";
  EXPECT_EQ(
      Sh("mkfifo in.csv; " + start + "kill $!; wait $! || echo $?; ls").out,
      "143\nin.csv\n");
  Out(start + "printf 'k,v\\na,1\\n' > in.csv; wait $!");
  EXPECT_EQ(Out("stowtable get new t a"), "a\t1\n");
}

TEST_F(CliFiles, AnExportEndsCleanlyIfItsReaderStallsOrLeaves) {
  // More than a pipe holds, in too few rows for a second progress report.
  Out("seq -f %0500g 1000 | stowtable import data t - --format vocab;"
      "mkdir out; mkfifo pipe");
  const std::string start =
      "stowtable export data t out/x.npy --keys - > pipe & "
      "exec 3< pipe; read -r -u 3; ";
  const std::string end = "; wait $! || echo $?; ls -A out";
  EXPECT_EQ(Sh(start + "sleep 0.1; kill $!" + end).out, "143\n");
  // A parent that ignores SIGPIPE turns it into a plain failure.
  const std::string left = Sh(start + "exec 3<&-" + end).out;
  EXPECT_TRUE(left == "141\n" || left == "1\n") << left;
}

TEST_F(CliFiles, ANegativeBudgetIsWrongUsage) {
  EXPECT_TRUE(Fails("stowtable import data t a.csv --memory-budget -1",
                    "cannot be negative", 2));
}

}  // namespace
}  // namespace stowtable::test
