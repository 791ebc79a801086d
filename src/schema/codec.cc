#include "schema/codec.h"

#include <algorithm>
#include <cstring>

#include "base/bytes.h"
#include "schema/definition.h"

namespace stowtable {
namespace {

// Row numbers within a call are 32 bits wide.
constexpr size_t kMaxRowsPerCall = size_t{1} << 31;

// Applies `convert` to `count` words that need not be aligned.
template <typename Word, typename Convert>
void ConvertWords(const void* in, size_t count, void* out, Convert convert) {
  for (size_t i = 0; i < count; ++i) {
    const auto word = static_cast<Word>(
        convert(Load<Word>(static_cast<const char*>(in) + i * sizeof(Word))));
    std::memcpy(static_cast<char*>(out) + i * sizeof word, &word, sizeof word);
  }
}

void AppendEscaped(std::string_view text, std::string& out) {
  for (size_t zero = 0; (zero = text.find('\0')) != std::string_view::npos;
       text.remove_prefix(zero + 1)) {
    out.append(text.substr(0, zero + 1)).push_back('\xff');
  }
  out.append(text).append("\0\1", 2);
}

// Splits one encoded item into `out`. False if it is malformed.
bool SplitStrings(std::string_view item, std::span<std::string> out) {
  if (out.size() == 1) {
    out[0] = item;
    return true;
  }
  for (std::string& text : out) {
    text.clear();
    for (bool ended = false; !ended;) {
      const size_t zero = item.find('\0');
      if (zero == std::string_view::npos || zero + 1 == item.size()) {
        return false;
      }
      ended = item[zero + 1] == '\1';
      if (!ended && item[zero + 1] != '\xff') return false;
      text.append(item.substr(0, ended ? zero : zero + 1));
      item.remove_prefix(zero + 2);
    }
  }
  return item.empty();
}

Status CheckMask(std::span<uint8_t> found, size_t rows) {
  if (found.size() == rows) return OkStatus();
  return Invalid("`found` has room for {} keys, but there are {}", found.size(),
                 rows);
}

// Through a bit mask, since a branch on each key would be guessed wrong as
// often as keys are absent.
template <typename Visit>
void ForEachAbsent(std::span<const uint8_t> found, Visit visit) {
  for (size_t first = 0; first < found.size(); first += 64) {
    uint64_t absent = 0;
    for (size_t i = std::min<size_t>(64, found.size() - first); i-- > 0;) {
      absent = absent * 2 + static_cast<uint64_t>(found[first + i] == 0);
    }
    for (; absent != 0; absent &= absent - 1) {
      visit(first + std::countr_zero(absent));
    }
  }
}

// Keeps the memory of an array that a cursor fills again and again.
void ResetArray(Array& array, DType dtype, size_t size) {
  if (array.dtype() != dtype) array = Array(dtype);
  array.Resize(size);
}

}  // namespace

Codec::Codec(const TableOptions& options)
    : layout_(LayoutOf(options)),
      key_{"key", options.key_dtype, ElementCount(options.key_shape),
           kMaxKeyBytes},
      value_{"value", options.value_dtype, ElementCount(options.value_shape),
             kMaxValueBytes} {}

Status Codec::CheckDType(const Item& item, DType given, size_t size) {
  if (given == item.dtype || (given == DType{} && size == 0) ||
      (given == DType::kUint8 && item.dtype == DType::kBool)) {
    return OkStatus();
  }
  return Invalid("the table's {}s are {}, not {}", item.what,
                 DTypeName(item.dtype), DTypeName(given));
}

StatusOr<size_t> Codec::CountRows(Elements keys) const {
  RETURN_IF_ERROR(CheckDType(key_, keys.dtype(), keys.size()));
  if (key_.elements == 1) return keys.size();
  if (keys.size() % key_.elements != 0) {
    return Invalid("{} elements do not make whole keys of {}", keys.size(),
                   key_.elements);
  }
  return keys.size() / key_.elements;
}

StatusOr<size_t> Codec::CountRows(Elements keys, Elements values) const {
  ASSIGN_OR_RETURN(const size_t rows, CountRows(keys));
  RETURN_IF_ERROR(CheckDType(value_, values.dtype(), values.size()));
  if (values.size() != rows * value_.elements) {
    return Invalid("{} keys need {} value elements, not {}", rows,
                   rows * value_.elements, values.size());
  }
  return rows;
}

Status Codec::EncodeStrings(const Item& item, Elements strings, size_t rows,
                            Encoded& out) {
  const auto too_long = [&item](size_t row, size_t bytes) {
    return Invalid("the {} at index {} has {} bytes; the limit is {}",
                   item.what, row, bytes, item.max_bytes);
  };
  out.offsets_.assign(rows + 1, 0);
  if (strings.size() == 1) {
    const std::string_view only = strings.string(0);
    if (only.size() > item.max_bytes) return too_long(0, only.size());
    out.offsets_[1] = static_cast<uint32_t>(only.size());
    out.column_ = {only.empty() ? "" : only.data(), 1, out.offsets_.data()};
    return OkStatus();
  }
  std::string& bytes = out.heap_;
  bytes.clear();
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = row * item.elements; i < (row + 1) * item.elements; ++i) {
      const std::string_view text = strings.string(i);
      if (text.size() > item.max_bytes) return too_long(row, text.size());
      if (item.elements == 1) {
        bytes.append(text);
      } else {
        AppendEscaped(text, bytes);
      }
      const size_t item_bytes = bytes.size() - out.offsets_[row];
      if (item_bytes > item.max_bytes) return too_long(row, item_bytes);
    }
    if (bytes.size() > kMaxBatchBytes) {
      return Invalid("the {}s of one batch are past the limit of {} bytes",
                     item.what, kMaxBatchBytes);
    }
    out.offsets_[row + 1] = static_cast<uint32_t>(bytes.size());
  }
  out.column_ = {bytes.data(), rows, out.offsets_.data()};
  return OkStatus();
}

Status Codec::EncodeKeys(Elements keys, Encoded& out) const {
  ASSIGN_OR_RETURN(const size_t rows, CountRows(keys));
  if (rows > kMaxRowsPerCall) {
    return Invalid("{} keys in one call are past the limit of {}", rows,
                   kMaxRowsPerCall);
  }
  if (key_.dtype == DType::kString) return EncodeStrings(key_, keys, rows, out);
  char* bytes = out.small_;
  if (rows * layout_.key_width > sizeof out.small_) {
    out.heap_.resize(rows * layout_.key_width);
    bytes = out.heap_.data();
  }
  WithIntegerKey(key_.dtype, [&]<typename Key>(Key) {
    ConvertWords<Key>(keys.data(), keys.size(), bytes,
                      [](Key key) { return EncodeWord(key); });
  });
  out.column_ = {bytes, rows, layout_.key_width};
  return OkStatus();
}

Status Codec::EncodeValues(Elements values, size_t rows, Encoded& out) const {
  if (layout_.value_width == kVariableWidth) {
    return EncodeStrings(value_, values, rows, out);
  }
  const char* bytes =
      values.size() == 0 ? "" : static_cast<const char*>(values.data());
  if (value_.dtype == DType::kBool) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (static_cast<uint8_t>(bytes[i]) > 1) {
        return Invalid("the bool at index {} is neither 0 nor 1", i);
      }
    }
  }
  out.column_ = {bytes, rows, layout_.value_width};
  return OkStatus();
}

Status Codec::CheckFind(size_t rows, Elements default_value,
                        MutableElements out) const {
  RETURN_IF_ERROR(CheckDType(value_, out.dtype(), out.size()));
  if (out.size() != rows * value_.elements) {
    return Invalid("{} keys need room for {} value elements, not {}", rows,
                   rows * value_.elements, out.size());
  }
  const size_t size = default_value.size();
  RETURN_IF_ERROR(CheckDType(value_, default_value.dtype(), size));
  if (size != 1 && size != value_.elements && size != out.size()) {
    return Invalid(
        "the default has {} elements; it needs 1, {} for one value, or {} for "
        "one per key",
        size, value_.elements, out.size());
  }
  return OkStatus();
}

Status Codec::FindStrings(const Column& keys, uint8_t* found, std::string* out,
                          Lookup lookup) const {
  if (value_.elements == 1) {
    return lookup(keys, {.found = found, .strings = out});
  }
  std::vector<std::string> items(keys.size());
  RETURN_IF_ERROR(lookup(keys, {.found = found, .strings = items.data()}));
  for (size_t i = 0; i < items.size(); ++i) {
    const std::span strings(out + i * value_.elements, value_.elements);
    if (found[i] != 0 && !SplitStrings(items[i], strings)) {
      return DataLoss("the value of {} is malformed", DescribeKey(keys[i]));
    }
  }
  return OkStatus();
}

void Codec::FillDefaults(std::span<const uint8_t> found, Elements default_value,
                         MutableElements out) const {
  const size_t count = value_.elements;
  if (count == 0 || std::memchr(found.data(), 0, found.size()) == nullptr) {
    return;
  }
  const size_t element_step = default_value.size() == 1 ? 0 : 1;
  const size_t row_step = default_value.size() == out.size() ? count : 0;
  if (value_.dtype == DType::kString) {
    auto* strings = static_cast<std::string*>(out.data());
    for (size_t row = 0; row < found.size(); ++row) {
      for (size_t i = 0; found[row] == 0 && i < count; ++i) {
        strings[row * count + i] =
            default_value.string(row * row_step + i * element_step);
      }
    }
    return;
  }
  const size_t width = layout_.value_width;
  const size_t size = DTypeSize(value_.dtype);
  const auto* from = static_cast<const char*>(default_value.data());
  bool is_whole_value = default_value.size() >= count;
  ForEachAbsent(found, [&](size_t row) {
    char* to = static_cast<char*>(out.data()) + row * width;
    if (is_whole_value) {
      std::memmove(to, from + row * row_step * size, width);
      return;
    }
    // Spread the one element once, and copy that value from then on.
    for (size_t i = 0; i < count; ++i) std::memmove(to + i * size, from, size);
    from = to;
    is_whole_value = true;
  });
}

Status Codec::Find(Elements keys, Elements default_value, MutableElements out,
                   std::span<uint8_t> found, Lookup lookup) const {
  Encoded encoded;
  RETURN_IF_ERROR(EncodeKeys(keys, encoded));
  const Column& column = encoded.column();
  RETURN_IF_ERROR(CheckFind(column.size(), default_value, out));
  absl::InlinedVector<uint8_t, 64> own_mask;
  if (found.empty()) {
    own_mask.resize(column.size());
    found = own_mask;
  }
  RETURN_IF_ERROR(CheckMask(found, column.size()));
  if (layout_.value_width == kVariableWidth) {
    RETURN_IF_ERROR(FindStrings(column, found.data(),
                                static_cast<std::string*>(out.data()), lookup));
  } else {
    RETURN_IF_ERROR(lookup(column, {.found = found.data(),
                                    .fixed = static_cast<char*>(out.data())}));
  }
  FillDefaults(found, default_value, out);
  return OkStatus();
}

Status Codec::Contains(Elements keys, std::span<uint8_t> found,
                       Lookup lookup) const {
  Encoded encoded;
  RETURN_IF_ERROR(EncodeKeys(keys, encoded));
  RETURN_IF_ERROR(CheckMask(found, encoded.column().size()));
  return lookup(encoded.column(), {.found = found.data()});
}

Status Codec::DecodeStrings(const Item& item, const Column& column,
                            Array& out) {
  // Checked first, so that damage cannot make a few bytes into many strings.
  if (item.elements > 1 && column.bytes() < 2 * item.elements * column.size()) {
    return DataLoss("a stored {} is malformed", item.what);
  }
  ResetArray(out, item.dtype, column.size() * item.elements);
  for (size_t i = 0; i < column.size(); ++i) {
    if (!SplitStrings(column[i], out.as<std::string>().subspan(
                                     i * item.elements, item.elements))) {
      return DataLoss("a stored {} is malformed", item.what);
    }
  }
  return OkStatus();
}

Status Codec::DecodeKeys(const Column& keys, Array& out) const {
  if (key_.dtype == DType::kString) return DecodeStrings(key_, keys, out);
  ResetArray(out, key_.dtype, keys.size() * key_.elements);
  WithIntegerKey(key_.dtype, [&]<typename Key>(Key) {
    ConvertWords<Key>(keys.data(), out.size(), out.data(),
                      [](Key word) { return DecodeWord<Key>(word); });
  });
  return OkStatus();
}

Status Codec::DecodeValues(const Column& values, Array& out) const {
  if (layout_.value_width == kVariableWidth) {
    return DecodeStrings(value_, values, out);
  }
  ResetArray(out, value_.dtype, values.size() * value_.elements);
  std::copy_n(values.data(), values.bytes(), static_cast<char*>(out.data()));
  return OkStatus();
}

std::string Codec::DescribeKey(std::string_view key) const {
  constexpr size_t kShownElements = 8;
  ColumnBuffer one(layout_.key_width);
  one.Add(key);
  Array elements;
  if (!DecodeKeys(one.column(), elements).ok()) return Quoted(key);
  std::string text;
  for (size_t i = 0; i < std::min(elements.size(), kShownElements); ++i) {
    if (i > 0) text += ", ";
    if (key_.dtype == DType::kString) {
      text += Quoted(elements.as<std::string>()[i]);
    } else {
      text += WithIntegerKey(key_.dtype, [&]<typename Key>(Key) {
        return std::to_string(elements.as<Key>()[i]);
      });
    }
  }
  if (elements.size() > kShownElements) text += ", ...";
  return elements.size() == 1 ? text : "[" + text + "]";
}

}  // namespace stowtable
