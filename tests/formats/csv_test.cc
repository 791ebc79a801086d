#include "formats/harness.h"

namespace stowtable::test {
namespace {

using enum Format;

constexpr std::string_view kCleanSheet =
    "int64 -> float32[2]: 1=[0.5, -1.25] 2=[3.0, 4.5]";

TEST(Csv, ReadsWhatSpreadsheetsSave) {
  for (const char* text : {
           "id,x,y\n1,0.5,-1.25\n2,3,4.5\n",
           "ID;X;Y\r\n1;0,5;-1,25\r\n2;3;4,5\r\n",
           "id;x;y\n1;0.5;-1.25\n2;3;4.5\n",
           "sep=;\nid;x, in m;y\n1;0,5;-1,25\n2;3;4,5\n",
           "id\tx\ty\n1\t0,5\t-1,25\n2\t3\t4,5\n",
           "id|x|y\n1|0.5|-1.25\n2|3|4.5\n",
           "id,x,y\n1,\"0,5\",\"-1,25\"\n2,3,\"4,5\"\n",
           ("\"id\",\"x;\",\"y\"\n\"1\",\"0.5\",\"-1.25\"\n"
            "\"\",\"\",\"\"\n2,3,4.5"),
           "x, id, y\n0.5, 1, -1.25\n3, \"2\", 4.5\n",
           ",,\n id ,x,y,\n1,0.5,-1.25,\n,,,\n2,3,4.5,\n,,,\n",
           "id,x,y\n1,5E-1,-1.25e+00\n2,+3,4.50\n",
       }) {
    EXPECT_EQ(Read(kCsv, text, {.key_column = "id"}), kCleanSheet) << text;
  }
}

TEST(Csv, ATitleIsNamedAndCanBeSkipped) {
  const std::string table = "\nid,x,y\n1,0.5,-1.25\n2,3,4.5\n";
  for (const std::string title : {"Sales", "Sales,,", "Sales, by region",
                                  "Made on,Monday,", "# sales; all"}) {
    SCOPED_TRACE(title);
    EXPECT_REFUSED(Read(kCsv, title + table), "--skip-lines");
    EXPECT_REFUSED(Read(kCsv, title + table, {.key_column = "id"}),
                   "--skip-lines");
    EXPECT_EQ(Read(kCsv, title + table, {.skip_lines = 1}), kCleanSheet);
  }
}

TEST(Csv, AFirstRowOfDataIsNotLostAsAHeader) {
  EXPECT_REFUSED(Read(kCsv, "a,0.5,1\nb,2,3\n"), "line 1: expected a header");
  EXPECT_REFUSED(Read(kCsv, "a,0\nb,1\n"), "line 1: expected a header");
  EXPECT_EQ(Read(kCsv, ",0,1\na,2,3\n"), "string -> int64[2]: a=[2, 3]");
  EXPECT_EQ(Read(kCsv, "land,1990\na,2\n", {.key_column = "land"}),
            "string -> int64: a=2");
}

TEST(Csv, ThousandsSeparatorsAreNotTakenForDecimalMarks) {
  EXPECT_REFUSED(Read(kCsv, "k,v\na,\"1,234\"\nb,12\n"),
                 "line 2: \"1,234\" may have a decimal mark or a thousands");
  EXPECT_REFUSED(Read(kCsv, "k;v\na;1.234\n"), "--decimal-mark '.'");
  EXPECT_REFUSED(Read(kCsv, "k;v\na;1.234\nb;0,5\n"), "line 3: ");
  EXPECT_REFUSED(Read(kCsv, "k,v\na,0.5\nb,\"1,234\"\n"), "thousands");
  EXPECT_REFUSED(Read(kCsv, "k;v\na;1.234,5\n"), "is not a number");
  EXPECT_REFUSED(Read(kCsv, "k;v\na;1.5\n", {.decimal_mark = ','}), "line 2: ");
  for (const std::string& result :
       {Read(kCsv, "k;v\na;1.234\n", {.decimal_mark = '.'}),
        Read(kCsv, "k;v\na;1,234\n"), Read(kCsv, "k,v\na,1.234\n")}) {
    EXPECT_EQ(result, "string -> float32: a=1.234");
  }
}

TEST(Csv, ARowOfTotalsIsNotTakenForData) {
  const std::string rows = "id,x\n1,0.1\n2,0.2\n";
  EXPECT_REFUSED(Read(kCsv, rows + "Total,0.3\n"), "line 4: a row of totals");
  EXPECT_EQ(Read(kCsv, rows + "Total,0.3\n", {.key_dtype = DType::kString}),
            "string -> float32: 1=0.1 2=0.2 Total=0.3");
  EXPECT_EQ(Read(kCsv, rows + "total,0.4\n"),
            "string -> float32: 1=0.1 2=0.2 total=0.4");
}

TEST(Csv, AColumnOfFractionsIsTheKeyOnlyIfNamed) {
  const std::string text = "x,id\n0.5,1\n1.5,2\n";
  EXPECT_REFUSED(Read(kCsv, text), "line 2: every key is a fraction");
  EXPECT_EQ(Read(kCsv, text, {.key_column = "x"}),
            "string -> int64: 0.5=1 1.5=2");
}

TEST(Csv, TheWrongFormatIsNamed) {
  EXPECT_REFUSED(Read(kTsv, "k,v\na,1\n"), "--format csv");
}

TEST(Csv, IntegersStayExactOrAreRefused) {
  EXPECT_EQ(Read(kCsv, "k,v\n1,9007199254740993\n"),
            "int64 -> int64: 1=9007199254740993");
  EXPECT_REFUSED(Read(kCsv, "k,v\n1,16777217\n2,0.5\n"),
                 "line 2: column \"v\": \"16777217\" would be rounded");
  EXPECT_EQ(Read(kCsv, "k,v\n1,16777217\n", {.value_dtype = DType::kFloat32}),
            "int64 -> float32: 1=16777216.0");
  const ImportOptions bytes{.value_dtype = DType::kUint8};
  EXPECT_EQ(Read(kCsv, "k,v\n1,255.0\n", bytes), "int64 -> uint8: 1=255");
  for (const std::string bad : {"256", "-1", "1.5", "1E+2"}) {
    EXPECT_REFUSED(Read(kCsv, "k,v\n1," + bad, bytes), bad);
  }
}

TEST(Csv, OneKeyThatWouldChangeMakesAllStrings) {
  for (const std::string key :
       {"007", "+7", "-0", "7.0", " 7", "", "9223372036854775808"}) {
    EXPECT_EQ(Read(kTsv, "k\tv\n1\t1\n" + key + "\t2\n"),
              "string -> int64: 1=1 " + key + "=2");
  }
}

TEST(Csv, ColumnsAreChosenByName) {
  const std::string text = "note,a,A,id\nhello,1,2,3\n";
  EXPECT_EQ(Read(kCsv, text, {.key_column = "ID", .value_columns = {"A", "a"}}),
            "int64 -> int64[2]: 3=[2, 1]");
  EXPECT_EQ(Read(kCsv, text,
                 {.value_dtype = DType::kString,
                  .key_column = "id",
                  .value_columns = {"note"}}),
            "int64 -> string: 3=hello");
  EXPECT_REFUSED(Read(kCsv, text, {.key_column = "id"}), "column \"note\"");
  EXPECT_REFUSED(Read(kCsv, text, {.key_column = "di"}), "\"A\", \"id\"");
  EXPECT_REFUSED(Read(kCsv, "a,a\n1,2\n", {.key_column = "a"}), "2 columns");
  EXPECT_REFUSED(Read(kCsv, ",id,x\n0,7,1\n", {.key_column = "id"}),
                 "column 1 has no name");
}

TEST(Csv, RowsMustBeWhole) {
  EXPECT_REFUSED(Read(kCsv, "k,x,y\na,1,2\nb,1\n"), "line 3: expected 3 cells");
  EXPECT_REFUSED(Read(kCsv, "k,x\na,1\nb,0,5\n"), "line 3: expected 2 cells");
  EXPECT_REFUSED(Read(kCsv, "k,x,y\na,1,2\nb,,2\n"),
                 "line 3: column \"x\": a value is missing");
  EXPECT_REFUSED(Read(kCsv, "k,x\n"), "no rows");
}

TEST(Csv, QuotesMaySpanLinesButMustClose) {
  EXPECT_EQ(Read(kCsv, "k,v\n\"a\r\n\n\"\"b\",1\n"),
            "string -> int64: a\\r\\n\\n\"b=1");
  EXPECT_REFUSED(Read(kCsv, "k,v\n\"a\nb\",1\nc,x\n"), "line 4: ");
  EXPECT_REFUSED(Read(kCsv, "k,v\n\",1\nb,2\n"), "line 2: a quote is never");
  EXPECT_REFUSED(Read(kCsv, "k,v\n\",1\n\"so,2\n"), "follows a closing quote");
}

TEST(Csv, TsvTakesOnlyWholeCellsAsQuoted) {
  EXPECT_EQ(Read(kTsv, "k\tv\n\"\t1\n\"so\t2\n\"a\"\"b\"\t3\n\"a\"b\"\t4\n"),
            "string -> int64: \"=1 \"so=2 a\"b=3 \"a\"b\"=4");
}

TEST(Csv, OnlyOurGuardBeforeAFormulaIsTakenOff) {
  EXPECT_EQ(Read(kCsv, "k,v\n\"'=1\",1\n'=2,2\n\"'tis\",3\n\"''-\",4\n"),
            "string -> int64: =1=1 '=2=2 'tis=3 '-=4");
}

TEST(Csv, AKeysFileMustMatchTheRows) {
  const std::string text = "0.5\t1\n2\t3\n";
  EXPECT_EQ(Read(kTsv, text, {},
                 "\xef\xbb\xbf"
                 "7\r\n\"\r\n\r\n"),
            "string -> float32[2]: 7=[0.5, 1.0] \"=[2.0, 3.0]");
  EXPECT_REFUSED(Read(kTsv, text, {}, "a\n"), "keys has only 1 keys");
  EXPECT_REFUSED(Read(kTsv, text, {}, "word\na\nb\n"), "3 keys for 2 rows");
  EXPECT_REFUSED(Read(kTsv, "x\ty\n" + text, {}, "a\nb\n"), "--skip-lines");
  EXPECT_REFUSED(Read(kTsv, text, {}, "\xff\xfe"), "keys: the file is UTF-16");
}

TEST(Csv, TheUsualMarkIsDoubtedAmongIntegers) {
  const std::string tabs = "k\tv\na\t1.234\nb\t987\n";
  const std::string rows = "string -> float32: a=1.234 b=987.0";
  EXPECT_REFUSED(Read(kTsv, tabs), "line 2: \"1.234\" may have a decimal mark");
  EXPECT_REFUSED(
      Read(kCsv, "k,v\na,1.000\nb,987\n", {.value_dtype = DType::kInt64}),
      "--decimal-mark");
  EXPECT_EQ(Read(kTsv, tabs, {.decimal_mark = '.'}), rows);
  EXPECT_EQ(Read(kTsv, tabs + "c\t0.5\n"), rows + " c=0.5");
  EXPECT_EQ(Read(kTsv, "k\tv\na\t1.234\nb\t987.0\n"), rows);
  EXPECT_EQ(Read(kCsv, "k,v\na,1.234\nb,987\n"), rows);
}

TEST(Csv, BoolsAndCountingNumbersAreNoHeader) {
  EXPECT_REFUSED(Read(kCsv, "a,TRUE\nb,false\n", {.value_dtype = DType::kBool}),
                 "line 1: expected a header");
  EXPECT_REFUSED(Read(kCsv, "a,0,1\nb,1,0\n"), "--key-column");
}

TEST(Csv, TotalsMayBeLabelledLooselyOrNotAtAll) {
  for (const std::string label : {"", "Total:", "Total ", " SUM : "}) {
    EXPECT_REFUSED(Read(kCsv, "k,v\n1,1\n2,2\n" + label + ",3\n"),
                   "line 4: a row of totals");
  }
}

using CsvShards = WithStore;

TEST_F(CsvShards, EachNeedsItsHeader) {
  const std::string good = File("a.csv", "k,v\na,1\n");
  EXPECT_REFUSED(Import({good, File("b.csv", "")}), "b.csv: the file is empty");
  EXPECT_EQ(Import({good, File("b.csv", "k,v\n")}), "string -> int64: a=1");
}

}  // namespace
}  // namespace stowtable::test
