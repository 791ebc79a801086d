#include "stowtable/types.h"

#include <bit>
#include <cmath>

#include "support/support.h"

namespace stowtable {
namespace {

TEST(DType, NamesRoundTrip) {
  for (uint8_t number = 1; number <= 16; ++number) {
    EXPECT_EQ(ParseDType(DTypeName(DType{number})), DType{number});
  }
  EXPECT_EQ(DTypeName(DType{17}), "");
  EXPECT_EQ(ParseDType(""), std::nullopt);
  EXPECT_EQ(ParseDType("float"), std::nullopt);
}

// Every value survives, and one halfway between neighbours takes the even one.
template <typename Half>
void ExpectRoundsToNearestEven() {
  for (uint32_t word = 0; word < 0xffff; ++word) {
    const auto bits = static_cast<uint16_t>(word);
    const float value = Half{bits}.ToFloat();
    const float next = Half{static_cast<uint16_t>(bits + 1)}.ToFloat();
    if (std::isnan(value)) continue;
    ASSERT_EQ(Half::FromFloat(value).bits, bits);
    if (!std::isfinite(next)) continue;
    ASSERT_EQ(Half::FromFloat(value + (next - value) / 2).bits,
              bits + bits % 2);
  }
  const auto faint_nan = std::bit_cast<float>(0x7f800001U);
  EXPECT_TRUE(std::isnan(Half::FromFloat(faint_nan).ToFloat()));
}

TEST(HalfFloats, RoundToNearestEven) {
  ExpectRoundsToNearestEven<Float16>();
  ExpectRoundsToNearestEven<BFloat16>();
}

TEST(Array, ComparesBits) {
  EXPECT_EQ(Array(std::vector{NAN}), Array(std::vector{NAN}));
  EXPECT_NE(Array(std::vector{0.0F}), Array(std::vector{-0.0F}));
  EXPECT_NE(Array(DType::kInt32, 1), Array(DType::kFloat32, 1));
}

TEST(Array, OwnsStringsFromEitherKindOfSlice) {
  const std::vector<std::string> strings = {"a", "b", "c"};
  const std::vector<std::string_view> views = {"d", "e"};
  Array array(Elements(strings).Slice(1, 2));
  array.Append(Elements(views).Slice(1, 1));
  EXPECT_EQ(array, Array(std::vector<std::string>{"b", "c", "e"}));
}

}  // namespace
}  // namespace stowtable
