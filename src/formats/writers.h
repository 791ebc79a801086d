// The writer of each format, and what they share.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "formats/bytes/output.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

struct Writing {
  const ExportOptions& options;
  const TableOptions& table;
  Cursor& cursor;
  Output& output;
  // For --keys, or the keys of raw arrays. Otherwise null.
  Output* keys;

  // Goes through the table once. An INVALID_ARGUMENT from `write` gets the
  // row's key put before it.
  absl::Status ForEachRow(
      const std::function<absl::Status(Elements key, Elements value)>& write);
  // For a table whose type the format cannot hold; `holds` says what it can.
  absl::Status Refuse(std::string_view holds) const;
};

// Every writer but those of jsonl and Parquet is given only scalar keys.
absl::Status WriteWord2Vec(Writing& job);
absl::Status WriteWord2VecBinary(Writing& job);
absl::Status WriteGlove(Writing& job);
absl::Status WriteVocab(Writing& job);
absl::Status WriteCsv(Writing& job);
absl::Status WriteTsv(Writing& job);
absl::Status WriteJsonl(Writing& job);
absl::Status WriteNpy(Writing& job);
absl::Status WriteSafetensors(Writing& job);
absl::Status WriteRaw(Writing& job);
absl::Status WriteParquet(Writing& job);

// One line of a vocabulary or a --keys file.
absl::Status WriteKeyLine(Elements key, Output& output);
// Refuses a key that would end its line, or disguise the file it comes first
// in.
absl::Status CheckBareKey(std::string_view key, const Output& output);

struct FilePair {
  std::string keys;
  std::string values;
};
// The two files that a name, prefix or folder stands for.
absl::StatusOr<FilePair> RawPairOf(const std::string& path);

}  // namespace stowtable::formats
