// The reader of each format, and what they share.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/bytes/input.h"
#include "formats/key_list.h"
#include "formats/records/vocabulary.h"
#include "formats/row_sink.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

// What one file teaches about the other shards.
struct ShardMemory {
  TokenMemory tokens;
  std::vector<std::string> value_columns;
  bool headless = false;
  // These two outlast a restart. They are set once csv's standard way of
  // quoting has failed, so that Spark's is tried.
  absl::Status standard_failure;
  int64_t standard_failure_place = 0;
};

struct Reading {
  const ImportOptions& options;
  Sources& sources;
  const std::string& path;
  Input& input;
  KeyList& keys;
  RowSink& sink;
  ShardMemory& shards;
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
absl::Status ReadParquet(Reading& job);
// The file is one of RawValueFiles.
absl::Status ReadRaw(Reading& job);

bool HoldsRawArrays(const std::string& folder);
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
