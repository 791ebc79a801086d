// csv and tsv as data frames and databases write them.

#include "base/status.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

using enum Format;

std::string ReadCell(const std::string& cell,
                     const ImportOptions& options = {}) {
  return Read(kCsv, "k,v\na,\"" + cell + "\"\n", options);
}

TEST(Frames, AVectorMayStandInOneCell) {
  for (const char* cell :
       {"[0.5, -2]", "[0.5,-2.0]", "[ 0.5 -2. ]", "[ 5.e-01\r\n -2.e+00]",
        "{0.5,-2}", "[0:1]={0.5,-2}", "(0.5, -2)", "c(0.5, -2)",
        "WrappedArray(0.5, -2.0)", "DenseVector([0.5, -2.0])",
        "[np.float32(0.5), np.float64(-2.0)]",
        "array([ 0.5, -2. ], dtype=float32)",
        "tensor([ 0.5000, -2.0000], device='cuda:0', grad_fn=<Add>)"}) {
    EXPECT_EQ(ReadCell(cell), "string -> float32[2]: a=[0.5, -2.0]") << cell;
  }
  EXPECT_EQ(ReadCell("[[1 2]\n [3 4]]"),
            "string -> int64[2, 2]: a=[[1, 2], [3, 4]]");
  EXPECT_EQ(ReadCell("[7]"), "string -> int64[1]: a=[7]");
  EXPECT_EQ(ReadCell("np.float32(0.5)"), "string -> float32: a=0.5");
  EXPECT_EQ(ReadCell("[1, 2]", {.value_dtype = DType::kString}),
            "string -> string: a=[1, 2]");
  EXPECT_EQ(Read(kCsv, "k;v;bias\na;[1,2];0,5\n"),
            "string -> float32[3]: a=[1.0, 2.0, 0.5]");
}

TEST(Frames, AVectorThatIsNotWholeIsRefused) {
  EXPECT_REFUSED(ReadCell("[1, 2"), "never closed");
  EXPECT_REFUSED(ReadCell("[1,, 2]"), "a value is missing");
  EXPECT_REFUSED(ReadCell("{1,NULL}"), "\"NULL\" is not a number");
  EXPECT_REFUSED(ReadCell("[1. nan]"), "--allow-nan");
  EXPECT_REFUSED(ReadCell("[1] [2]"), "more follows");
  EXPECT_REFUSED(ReadCell("[[1], [2, 3]]"), "differ in length");
  EXPECT_REFUSED(ReadCell("SparseVector(9, {1: 2.0})"), "line 2: ");
  EXPECT_REFUSED(ReadCell("(9,[1],[2.0])"), "line 2: ");
  EXPECT_REFUSED(ReadCell("(1,234)"), "is not a number");
  EXPECT_REFUSED(ReadCell(Repeat("[", 100) + "1"), "nested deeper");
  EXPECT_REFUSED(Read(kCsv, "k,v\na,[1 2]\nb,[3]\n"),
                 "line 3: column \"v\": a value of shape [1], after");
  EXPECT_REFUSED(Read(kCsv, "k,v\na,[1 2]\nb,\n"),
                 "line 3: column \"v\": a value is missing");
}

TEST(Frames, AnIndexIsTheKeyUnlessAnotherColumnCouldBe) {
  const std::string rows = "int64 -> float32: 501=0.5 317=1.5";
  for (const std::string index : {"", "\"\"", "Unnamed: 0"}) {
    const std::string text = index + ",item,x\n4,501,0.5\n0,317,1.5\n";
    EXPECT_REFUSED(Read(kCsv, text), "pass --key-column \"item\"");
    EXPECT_EQ(Read(kCsv, text, {.key_column = "item"}), rows);
    EXPECT_EQ(Read(kCsv, text, {.key_column = "Unnamed: 0"}),
              "int64 -> float32[2]: 4=[501.0, 0.5] 0=[317.0, 1.5]");
  }
  EXPECT_EQ(Read(kCsv, ",Unnamed: 0,item,x\n0,0,501,0.5\n1,1,317,1.5\n",
                 {.key_column = "item"}),
            rows);
  EXPECT_REFUSED(Read(kCsv, ",word,x\n0,a,0.5\n", {.value_columns = {"x"}}),
                 "--key-column");
  EXPECT_REFUSED(Read(kCsv, "index,user_id,x\n0,9,0.5\n"), "--key-column");
  EXPECT_EQ(Read(kCsv, "id,Unnamed: 0,x\n7,0,0.5\n"),
            "int64 -> float32: 7=0.5");
  EXPECT_REFUSED(Read(kCsv, "id,,x\n7,10,0.5\n8,20,1.5\n"),
                 "column 2 has no name");
  EXPECT_EQ(Read(kCsv, "Unnamed: 0,id,x\n0,7,0.5\n", {.key_column = "id"}),
            "int64 -> float32: 7=0.5");
  EXPECT_REFUSED(Read(kCsv, ",word,x\n0,a,0.5\n1,b,1.5\n"),
                 "--key-column \"word\"");
  EXPECT_EQ(Read(kCsv, ",x,y\n0,1.0,0.5\n1,2.0,1.5\n"),
            "int64 -> float32[2]: 0=[1.0, 0.5] 1=[2.0, 1.5]");
  EXPECT_EQ(Read(kCsv, ",0,1\n0,5,6\n1,7,8\n"),
            "int64 -> int64[2]: 0=[5, 6] 1=[7, 8]");
}

TEST(Frames, IdsThatBecameFloatsAreIdsAgainOrRefused) {
  const std::string body = ",v\n17.0,1\n-3.0,2\n";
  const std::string rows = "int64 -> int64: 17=1 -3=2";
  EXPECT_EQ(Read(kCsv, "user_id" + body), rows);
  EXPECT_EQ(Read(kCsv, "x" + body, {.key_column = "x"}), rows);
  EXPECT_REFUSED(Read(kCsv, "x" + body), "--key-dtype int64");
  EXPECT_EQ(Read(kCsv, "x" + body, {.key_dtype = DType::kInt64}), rows);
  EXPECT_EQ(Read(kCsv, "id" + body, {.key_dtype = DType::kString}),
            "string -> int64: 17.0=1 -3.0=2");
  EXPECT_REFUSED(Read(kCsv, "id" + body + ",9\n"), "written as floats");
  EXPECT_EQ(Read(kCsv, "id,v\n1.0E7,1\n1e+05,2\n18,3\n"),
            "int64 -> int64: 10000000=1 100000=2 18=3");
  EXPECT_EQ(Read(kCsv, "id,v\n1.700000000000000000e+01,1\n"),
            "int64 -> int64: 17=1");
}

TEST(Frames, IdsThatLostDigitsAreRefused) {
  for (const std::string id : {"7.31209E+17", "1E+12", "1.5e+07", "1.23457E11",
                               "1.2345678901234568E17", "9007199254740994.0"}) {
    for (const std::optional<DType> dtype :
         {std::optional<DType>(), {DType::kUint64}}) {
      const std::string result =
          Read(kCsv, "id,v\n5,1\n" + id + ",2\n", {.key_dtype = dtype});
      EXPECT_REFUSED(
          result, "line 3: the key \"" + id + "\" is an id that was rounded");
    }
  }
  EXPECT_REFUSED(Read(kCsv, "id;v\n7,31209E+17;2\n"), "has lost digits");
  EXPECT_EQ(Read(kCsv, "k,v\n1e+10,1\nten,2\n"),
            "string -> int64: 1e+10=1 ten=2");
}

TEST(Frames, UnsignedKeysNeedTheirDType) {
  EXPECT_EQ(Read(kCsv, "k,v\n18446744073709551615,1\n",
                 {.key_dtype = DType::kUint64}),
            "uint64 -> int64: 18446744073709551615=1");
  for (const std::string key : {"-1", "18446744073709551616"}) {
    EXPECT_REFUSED(
        Read(kCsv, "k,v\n" + key + ",1\n", {.key_dtype = DType::kUint64}),
        "does not fit in uint64");
  }
}

TEST(Frames, SparksQuotingIsTriedWhereTheStandardFails) {
  EXPECT_EQ(Read(kCsv, "k,v\n\"a\\\\b,\",1\n\"12\\\"\",2\n\"c\\\", d\",3\n"),
            "string -> int64: a\\\\b,=1 12\"=2 c\", d=3");
  EXPECT_EQ(Read(kCsv, "k,v\n\"C:\\\",1\n\"a\\\\\",2\n"),
            "string -> int64: C:\\\\=1 a\\\\\\\\=2");
  EXPECT_REFUSED(Read(kCsv, "k,v\n\"C:\\\",1\nb,2\nc,x\n"),
                 "line 4: column \"v\"");
  EXPECT_REFUSED(Read(kCsv, "k,v\n\"a\\\" b\",1\nb,2\nc,x\n"),
                 "line 4: column \"v\"");
}

TEST(Frames, TsvHasBackslashesAndWrappedVectorsToo) {
  EXPECT_EQ(Read(kTsv, "k\tv\n\"a\\\"b\"\t\"[1 2\n 3]\"\n"),
            "string -> int64[3]: a\"b=[1, 2, 3]");
}

TEST(Frames, AFirstRowOfFractionsIsData) {
  EXPECT_EQ(Read(kCsv, "a,0.5,-1\nb,2,3\n"),
            "string -> float32[2]: a=[0.5, -1.0] b=[2.0, 3.0]");
  EXPECT_EQ(Read(kCsv, "7;0,5\n8;2\n"), "int64 -> float32: 7=0.5 8=2.0");
  EXPECT_EQ(Read(kCsv, "a,\"[1, 2]\"\n"), "string -> int64[2]: a=[1, 2]");
  EXPECT_EQ(Read(kTsv, "0.5\t1.5\ta\n"), "string -> float32[2]: a=[0.5, 1.5]");
  EXPECT_REFUSED(Read(kCsv, "0.5,1.5\n"), "--keys");
  EXPECT_EQ(Read(kCsv, "2019,0.5\n7,1.5\n", {.key_column = "2019"}),
            "int64 -> float32: 7=1.5");
  EXPECT_EQ(Read(kCsv, "1,0.5\n", {.key_column = "1"}),
            "int64 -> float32: 1=0.5");
  EXPECT_EQ(Read(kCsv, "k,\"(0, 9]\",Q(0.5)\na,1,2\n"),
            "string -> int64[2]: a=[1, 2]");
  for (const char* header :
       {"id,0.25,0.75\na,1,2\n", "dose,0.25,0.75\n7,1,2\n", "a,1,2\nb,3,4\n",
        "a,n/a,0.5\nb,1,2\n", "gene,0,0.5\na,1.5,2\n",
        "stock,2023.01\na,1\nb,2\nc,3\n"}) {
    EXPECT_REFUSED(Read(kCsv, header), "--no-header") << header;
  }
  EXPECT_EQ(
      Read(kCsv, "1,a,x\n",
           {.key_column = "2", .value_columns = {"1"}, .no_header = true}),
      "string -> int64: a=1");
}

TEST(Frames, TheKeyIsWhereOnlyAKeyCanBe) {
  EXPECT_EQ(Read(kCsv, "x,word,y\n2.0,1999,1\n0.5,a,3\n"),
            "string -> float32[2]: 1999=[2.0, 1.0] a=[0.5, 3.0]");
  EXPECT_EQ(Read(kCsv, "v,id\n[1 2],7\n"), "int64 -> int64[2]: 7=[1, 2]");
  EXPECT_REFUSED(Read(kCsv, "v,n\n[1. 2.],7\n"), "--key-column");
  EXPECT_REFUSED(Read(kCsv, "pair,n\n\"(1, 2)\",5\n"), "--key-column");
  EXPECT_EQ(Read(kCsv, "pair,n\n\"(1, 2)\",5\n", {.key_dtype = DType::kString}),
            "string -> int64: (1, 2)=5");
  EXPECT_EQ(Read(kCsv, "key,value\n[1.5],5\n"), "string -> int64: [1.5]=5");
  EXPECT_REFUSED(Read(kCsv, "x,word,note\n0.5,a,b\n"), "--key-column");
  EXPECT_REFUSED(Read(kCsv, "n,title,x\n3,Dune,0.5\n"), "--value-columns");
}

TEST(Frames, LinesMayEndInAnyWay) {
  EXPECT_EQ(Read(kCsv, "k,v\r\"a\nb\rc\",1\rd,2\r"),
            "string -> int64: a\\nb\\rc=1 d=2");
  EXPECT_EQ(Read(kCsv, "k,v\r\r\na,1\r\r\n"), "string -> int64: a=1");
  EXPECT_REFUSED(Read(kCsv, "k,v\ra,1\rb,x\r"), "line 3: ");
}

}  // namespace
}  // namespace stowtable::test
