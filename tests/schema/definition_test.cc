#include "schema/definition.h"

#include <cmath>

#include "support/support.h"

namespace stowtable {
namespace {

absl::Status CheckNamed(TableOptions options) {
  options.shared_name = "t";
  return CheckDefinition(std::move(options)).status();
}

TableOptions FullDefinition() {
  return test::Must(CheckDefinition({.container = std::string("a\0b", 3),
                                     .shared_name = "\xff",
                                     .key_dtype = DType::kString,
                                     .value_dtype = DType::kBFloat16,
                                     .key_shape = {2},
                                     .value_shape = {3, 0},
                                     .initial_num_buckets = 64,
                                     .max_load_factor = 0.5F,
                                     .time_to_live = absl::Nanoseconds(1001),
                                     .attributes = {{"", "x"}, {"y", ""}},
                                     .space = Namespace::kSparseMaps}));
}

TEST(Definition, RoundTripsAtAnyAlignment) {
  const TableOptions wrote = FullDefinition();
  const std::string shifted = "x" + EncodeDefinition(wrote);
  const TableOptions read =
      test::Must(DecodeDefinition(std::string_view(shifted).substr(1)));
  EXPECT_EQ(read.name(), wrote.name());
  EXPECT_EQ(DescribeType(read), "string[2] -> bfloat16[3, 0]");
  EXPECT_EQ(read.initial_num_buckets, 64);
  EXPECT_EQ(read.max_load_factor, 0.5F);
  EXPECT_EQ(read.time_to_live, absl::Microseconds(2));  // never shortened
  EXPECT_EQ(read.attributes, wrote.attributes);
  EXPECT_EQ(LayoutOf(read), (Layout{kVariableWidth, 0, true}));
}

TEST(Definition, DamageIsRefusedOrLeavesAValidDefinition) {
  const std::string whole = EncodeDefinition(FullDefinition());
  EXPECT_ERROR(DecodeDefinition(""), kDataLoss, "malformed");
  for (size_t bit = 0; bit < whole.size() * 8; ++bit) {
    std::string bytes = whole;
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << bit % 8));
    for (const std::string& damaged : {bytes, whole.substr(0, bit / 8)}) {
      const absl::StatusOr<TableOptions> read = DecodeDefinition(damaged);
      if (read.ok()) {
        EXPECT_OK(CheckDefinition(*read));
      } else {
        EXPECT_ERROR(read, kDataLoss, "malformed");
      }
    }
  }
}

TEST(Definition, EachFaultIsNamed) {
  EXPECT_ERROR(CheckDefinition({}), kInvalidArgument, "shared_name");
  const std::pair<TableOptions, const char*> faults[] = {
      {{.is_private = true}, "private"},
      {{.space = static_cast<Namespace>(2)}, "namespace"},
      {{.key_dtype = DType::kFloat32}, "float32"},
      {{.key_dtype = DType::kUint32}, "int32, int64, uint64 or string"},
      {{.value_dtype = static_cast<DType>(17)}, "value dtype 17"},
      {{.key_shape = {0}}, "at least one"},
      {{.value_shape = {-1}}, "negative"},
      {{.value_shape = {0, INT64_MAX, INT64_MAX}}, "past the limit"},
      {{.initial_num_buckets = -1}, "initial_num_buckets"},
      {{.max_load_factor = 0}, "max_load_factor"},
      {{.max_load_factor = 1}, "max_load_factor"},
      {{.max_load_factor = NAN}, "max_load_factor"},
      {{.time_to_live = absl::ZeroDuration()}, "time_to_live"}};
  for (const auto& [options, text] : faults) {
    EXPECT_ERROR(CheckNamed(options), kInvalidArgument, text);
  }
}

TEST(Definition, LimitsHoldOnBothSides) {
  for (const size_t extra : {0, 1}) {
    const auto more = [extra](size_t limit) {
      return static_cast<int64_t>(limit + extra);
    };
    for (const TableOptions& options : std::vector<TableOptions>{
             {.container = std::string(more(kMaxNameBytes), 'c')},
             {.key_shape = {more(kMaxKeyBytes / 8)}},
             {.value_shape = {more(kMaxValueBytes / 4)}},
             {.value_shape = Shape(more(kMaxRank), 1)},
             {.value_dtype = DType::kString, .value_shape = {more(1 << 18)}},
             {.initial_num_buckets = more(1 << 30)},
             {.attributes = {
                  {"", std::string(more(kMaxAttributeBytes), 'a')}}}}) {
      EXPECT_EQ(CheckNamed(options).code(),
                extra == 0 ? absl::StatusCode::kOk
                           : absl::StatusCode::kInvalidArgument);
    }
  }
}

}  // namespace
}  // namespace stowtable
