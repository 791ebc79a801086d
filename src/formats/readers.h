// The reader of each format, and what they share.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/input.h"
#include "formats/row_sink.h"
#include "formats/source.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

// Keys for rows that have none: the lines of a file, or else row numbers. They
// run on from one shard to the next.
class KeyList {
 public:
  // `path` is empty for row numbers.
  static absl::StatusOr<KeyList> Open(Sources& sources,
                                      const std::string& path);

  DType dtype() const { return input_ ? DType::kString : DType::kInt64; }
  absl::Status Next(MutableElements key);
  // INVALID_ARGUMENT if keys are left over.
  absl::Status Finish();

 private:
  std::optional<Input> input_;
  std::string name_;
  int64_t used_ = 0;
};

struct Reading {
  const ImportOptions& options;
  Sources& sources;
  const std::string& path;
  Input& input;
  KeyList& keys;
  RowSink& sink;
  // The value columns of the first csv or tsv file.
  std::vector<std::string>& column_names;
  bool one_of_several;
};

// Each reads one file into the sink. The caller names the file in errors.
absl::Status ReadWord2Vec(Reading& job);
absl::Status ReadWord2VecBinary(Reading& job);
absl::Status ReadGlove(Reading& job);
absl::Status ReadVocab(Reading& job);
absl::Status ReadCsv(Reading& job);
absl::Status ReadTsv(Reading& job);
absl::Status ReadJsonl(Reading& job);
absl::Status ReadNpy(Reading& job);
absl::Status ReadSafetensors(Reading& job);
// The file is one of RawValueFiles.
absl::Status ReadRaw(Reading& job);

// The files of values that these names, prefixes or folders stand for.
absl::StatusOr<std::vector<std::string>> RawValueFiles(
    const std::vector<std::string>& paths);

// An import without the store. `merged` is as for RowSink. Returns the number
// of rows read.
absl::StatusOr<int64_t> ReadFiles(Format format,
                                  const std::vector<std::string>& paths,
                                  const ImportOptions& options,
                                  std::optional<TableOptions> merged,
                                  Destination& destination);

}  // namespace stowtable::formats
