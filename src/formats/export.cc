#include <filesystem>

#include "base/meter.h"
#include "base/status.h"
#include "formats/bytes/parts.h"
#include "formats/catalog.h"
#include "formats/element.h"
#include "formats/writers.h"
#include "stowtable/formats.h"

namespace stowtable {
namespace formats {
namespace {

std::string KeyText(Elements key, const Shape& shape) {
  constexpr size_t kShownElements = 8;
  if (key.dtype() == DType::kString && shape.empty()) {
    return Quoted(key.string(0));
  }
  if (key.size() <= kShownElements) return ToDisplayText(key, shape);
  return ToDisplayText(key.Slice(0, kShownElements), {kShownElements}) + "...";
}

bool SameFile(const std::string& a, const std::string& b) {
  const auto resolved = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(
        std::filesystem::absolute(path, ignored), ignored);
  };
  return resolved(a) == resolved(b);
}

absl::StatusOr<int64_t> WriteFiles(const FormatFacts& facts,
                                   const AnyTable& table, const FilePair& paths,
                                   ExportOptions options) {
  ASSIGN_OR_RETURN(Cursor cursor, table.Export());
  // An output that waits asks the callback again, with the latest count.
  int64_t latest = 0;
  options.progress = [&latest, progress = std::move(options.progress)](
                         int64_t done, int64_t total) {
    latest = done;
    return !progress || progress(done, total);
  };
  const auto go_on = [&] { return options.progress(latest, cursor.rows()); };
  ASSIGN_OR_RETURN(Output output, Output::Create(paths.values, go_on));
  std::optional<Output> keys;
  if (!paths.keys.empty()) {
    ASSIGN_OR_RETURN(Output created, Output::Create(paths.keys, go_on));
    keys.emplace(std::move(created));
  }
  Writing job{options, table.options(), cursor, output,
              keys ? &*keys : nullptr};
  const bool fits = job.table.key_shape.empty() || facts.Has(kHoldsVectorKeys);
  RETURN_IF_ERROR(Blame(fmt::format("cannot export as {}", facts.name),
                        fits ? facts.write(job) : job.Refuse("scalar keys")));
  RETURN_IF_ERROR(output.Finish());
  if (keys) RETURN_IF_ERROR(keys->Finish());
  // The last block can take long to encode and sync.
  if (!go_on()) return absl::CancelledError("cancelled");
  if (keys) RETURN_IF_ERROR(keys->Publish());
  RETURN_IF_ERROR(output.Publish());
  return cursor.rows();
}

absl::StatusOr<int64_t> Export(const AnyTable& table, const std::string& path,
                               const ExportOptions& options) {
  std::optional<Format> format = options.format;
  if (!format) format = FormatOfName(path, /*reading=*/false);
  if (!format && IsFolder(path)) format = Format::kRaw;
  if (!format) return NameTellsNoFormat(path);
  ASSIGN_OR_RETURN(const FormatFacts facts, FactsOf(*format));
  if (facts.format == Format::kNpy && !options.tensor.empty()) {
    return Invalid("--tensor does not apply to an export as npy");
  }
  const bool keys = !options.keys_file.empty();
  RETURN_IF_ERROR(facts.Allow(kTakesKeys, "--keys", keys));
  RETURN_IF_ERROR(
      facts.Allow(kTakesTensor, "--tensor", !options.tensor.empty()));
  if (keys && SameFile(path, options.keys_file)) {
    return Invalid("--keys must name another file than the values go to");
  }
  FilePair paths{options.keys_file, path};
  if (facts.format == Format::kRaw) {
    ASSIGN_OR_RETURN(paths, RawPairOf(path));
  }
  return WriteFiles(facts, table, paths, options);
}

}  // namespace

absl::Status Writing::ForEachRow(
    const std::function<absl::Status(Elements key, Elements value)>& write) {
  const size_t key_size = ElementCount(table.key_shape);
  const size_t value_size = ElementCount(table.value_shape);
  Meter meter(options.progress, cursor.rows());
  Array key_batch;
  Array value_batch;
  while (true) {
    ASSIGN_OR_RETURN(const size_t count, cursor.Next(key_batch, value_batch));
    RETURN_IF_ERROR(meter.Advance(static_cast<int64_t>(count)));
    if (count == 0) return absl::OkStatus();
    const Elements all_keys = key_batch;
    const Elements all_values = value_batch;
    for (size_t i = 0; i < count; ++i) {
      const Elements key = all_keys.Slice(i * key_size, key_size);
      const absl::Status status =
          write(key, all_values.Slice(i * value_size, value_size));
      if (!status.ok()) {
        return Blame("key " + KeyText(key, table.key_shape), status);
      }
    }
  }
}

absl::Status Writing::Refuse(std::string_view holds) const {
  return Invalid("it holds {}, and the table is {}; jsonl holds any table",
                 holds, DescribeType(table));
}

}  // namespace formats

absl::StatusOr<int64_t> ExportFile(const AnyTable& table,
                                   const std::string& path,
                                   const ExportOptions& options) {
  return CatchAsStatus([&] { return formats::Export(table, path, options); });
}

}  // namespace stowtable
