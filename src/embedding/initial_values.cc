// The C library's logarithm and sine differ between platforms. So all here is
// made of integer arithmetic and of the operations that IEEE 754 rounds
// exactly, in an order that must stay as it is.

#include "embedding/initial_values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/interrupt.h"
#include "schema/definition.h"
#include "schema/key_hash.h"

namespace stowtable::embedding {
namespace {

using Kind = Initializer::Kind;

constexpr char kInitializerAttribute[] = "embedding.initializer";
constexpr char kSeedAttribute[] = "embedding.seed";
constexpr std::array kKindNames = {"constant", "uniform", "normal"};

// SplitMix64.
uint64_t NextWord(uint64_t& stream) {
  uint64_t word = stream += 0x9e3779b97f4a7c15;
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

// From the top 24 bits, in [0, 1).
float Fraction(uint32_t bits) {
  return static_cast<float>(static_cast<int32_t>(bits >> 8)) * 0x1p-24F;
}

// For x in (0, 1]. With x = m * 2^e and m within a factor of √2 of 1, the
// logarithm of m is 2 atanh((m - 1) / (m + 1)), whose series is short.
float Logarithm(float x) {
  constexpr int32_t kHalfRootTwo = 0x3f3504f3;
  const int32_t shifted = std::bit_cast<int32_t>(x) - kHalfRootTwo;
  const auto exponent = static_cast<float>(shifted >> 23);
  const auto m = std::bit_cast<float>((shifted & 0x007fffff) + kHalfRootTwo);
  const float s = (m - 1) / (m + 1);
  const float q = s * s;
  const float series =
      1 + q * (1.0F / 3 + q * (1.0F / 5 + q * (1.0F / 7 + q * (1.0F / 9))));
  return exponent * 0.69314718F + 2 * s * series;
}

// Taylor's series for x in [0, π/2]. From the power 0 it is the cosine, and
// from the power 1 the sine over x.
template <int kFirstPower>
float WaveSeries(float x) {
  const float q = x * x;
  float sum = 1;
#pragma GCC unroll 6
  for (int power = kFirstPower + 12; power > kFirstPower; power -= 2)
    sum = 1 - sum * q * (1.0F / static_cast<float>(power * (power - 1)));
  return sum;
}

float WithSign(float value, uint32_t lowest_bit) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) ^ lowest_bit
                                                                   << 31);
}

// Box and Muller's transform of two words into two normal numbers. The angle
// lies in one quadrant, and two bits that it does not use give the signs.
void ToNormals(std::span<const uint32_t> bits, std::span<float> out) {
  for (size_t i = 0; i < out.size() / 2; ++i) {
    const float radius = std::sqrt(-2 * Logarithm(1 - Fraction(bits[2 * i])));
    const uint32_t turn = bits[2 * i + 1];
    const float angle = Fraction(turn) * 1.5707964F;
    out[2 * i] = WithSign(radius * WaveSeries<0>(angle), turn);
    out[2 * i + 1] =
        WithSign(radius * (angle * WaveSeries<1>(angle)), turn >> 1);
  }
}

StatusOr<Initializer> ParseInitializer(const std::string& text) {
  const std::vector<std::string> words = absl::StrSplit(text, ' ');
  const auto* name = std::ranges::find(kKindNames, words[0]);
  Initializer parsed{.kind = static_cast<Kind>(name - kKindNames.begin())};
  const size_t numbers = parsed.kind == Kind::kConstant ? 1 : 2;
  if (name == kKindNames.end() || words.size() != 1 + numbers ||
      !absl::SimpleAtof(words[1], &parsed.first) ||
      (numbers == 2 && !absl::SimpleAtof(words[2], &parsed.second))) {
    return Invalid("{} is no initializer that this release knows",
                   Quoted(text));
  }
  RETURN_IF_ERROR(CheckInitializer(parsed));
  return parsed;
}

}  // namespace

std::string InitializerText(const Initializer& initializer) {
  const auto& [kind, first, second] = initializer;
  const char* name = kKindNames[static_cast<size_t>(kind)];
  if (kind == Kind::kConstant) return fmt::format("{} {}", name, first);
  return fmt::format("{} {} {}", name, first, second);
}

Status CheckInitializer(const Initializer& initializer) {
  const auto& [kind, first, second] = initializer;
  if (static_cast<size_t>(kind) >= kKindNames.size())
    return Invalid("unknown kind of initializer {}", static_cast<int>(kind));
  const auto refuse = [&](const char* cause) {
    return Invalid("the initializer {} {}",
                   Quoted(InitializerText(initializer)), cause);
  };
  // No normal number is as far as six deviations from the mean.
  if (!std::isfinite(std::abs(first) + 6 * std::abs(second)))
    return refuse("would give values that are not finite");
  if (kind == Kind::kConstant && second != 0) return refuse("has two values");
  if (kind == Kind::kUniform && first > second)
    return refuse("has its bounds in the wrong order");
  if (kind == Kind::kNormal && second < 0)
    return refuse("has a negative deviation");
  return OkStatus();
}

StatusOr<EmbeddingOptions> InitialValues::Stored(const TableOptions& table) {
  const Attributes& attributes = table.attributes;
  const auto place = [&table](const char* attribute) {
    return fmt::format("attribute {} of {}", attribute, Describe(table.name()));
  };
  EmbeddingOptions stored;
  if (const auto text = attributes.find(kInitializerAttribute);
      text != attributes.end()) {
    const StatusOr<Initializer> parsed = ParseInitializer(text->second);
    if (!parsed.ok()) return At(place(kInitializerAttribute), parsed.status());
    stored.initializer = *parsed;
  }
  if (const auto text = attributes.find(kSeedAttribute);
      text != attributes.end() &&
      !absl::SimpleAtoi(text->second, &stored.seed.emplace())) {
    return Invalid("{}: {} is no seed", place(kSeedAttribute),
                   Quoted(text->second));
  }
  return stored;
}

Attributes InitialValues::ToAttributes() const {
  return {{kInitializerAttribute, InitializerText(initializer)},
          {kSeedAttribute, std::to_string(seed)}};
}

void InitialValues::Fill(Elements keys, std::span<const uint8_t> found,
                         std::span<float> rows) const {
  const auto [kind, first, second] = initializer;
  const size_t width = rows.size() / found.size();
  // Numbers are made in pairs.
  std::vector<uint32_t> bits(width + width % 2);
  std::vector<float> units(bits.size());
  const float scale = kind == Kind::kUniform ? second - first : second;
  for (size_t i = 0; i < found.size(); ++i) {
    CheckInterruptAt(i);
    if (found[i] != 0) continue;
    const std::span<float> row = rows.subspan(i * width, width);
    if (kind == Kind::kConstant) {
      std::ranges::fill(row, first);
      continue;
    }
    uint64_t stream = HashKeyElement(keys, i, seed);
    for (size_t j = 0; j < bits.size(); j += 2) {
      const uint64_t word = NextWord(stream);
      std::memcpy(&bits[j], &word, sizeof word);
    }
    if (kind == Kind::kNormal) {
      ToNormals(bits, units);
    } else {
      for (size_t j = 0; j < width; ++j) units[j] = Fraction(bits[j]);
    }
    for (size_t j = 0; j < width; ++j) row[j] = first + scale * units[j];
  }
}

Status FillAbsent(const AnyTable& table, Elements keys,
                  std::span<const uint8_t> found, std::span<float> rows) {
  if (std::ranges::find(found, 0) == found.end()) return OkStatus();
  ASSIGN_OR_RETURN(const TableInfo info, table.Info());
  ASSIGN_OR_RETURN(const auto stored, InitialValues::Stored(info.options));
  if (!stored.initializer &&
      table.options().attributes.contains(kInitializerAttribute)) {
    return Error(
        Code::kFailedPrecondition,
        "{} has lost its initializer, as when it is replaced; open the "
        "embedding again",
        Describe(info.options.name()));
  }
  InitialValues{stored.initializer.value_or(Initializer::Zeros()),
                stored.seed.value_or(0)}
      .Fill(keys, found, rows);
  return OkStatus();
}

}  // namespace stowtable::embedding
