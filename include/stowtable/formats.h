// Other programs' files, in and out, and single rows as text.
// docs/file-formats.md gives the rules and limits of each format.
//
// Every function here is thread-safe. A path of "-" means standard input or
// output, and a path that ends in .gz, .bz2, .xz or .zst is written compressed.
// Such input is recognised by its content, as is a zip or tar of one file,
// except for raw arrays.

#ifndef STOWTABLE_FORMATS_H_
#define STOWTABLE_FORMATS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stowtable/options.h"
#include "stowtable/store.h"
#include "stowtable/types.h"

namespace stowtable {

enum class Format {
  kWord2Vec,
  kWord2VecBinary,
  kGlove,
  kFastText,
  kVocab,
  kCsv,
  kTsv,
  kJsonl,
  kNpy,
  kSafetensors,
  // Headerless arrays: NAME-keys and NAME-values from TensorFlow
  // Recommenders-Addons, or a HugeCTR folder of key and emb_vector.
  kRaw,
  // Needs pyarrow, and so the Python package. Elsewhere UNIMPLEMENTED.
  kParquet,
};

// "word2vec", "word2vec-binary", "glove", "fasttext", "vocab", "csv", "tsv",
// "jsonl", "npy", "safetensors", "raw" or "parquet".
std::string_view FormatName(Format format);
// INVALID_ARGUMENT lists the names.
absl::StatusOr<Format> ParseFormat(std::string_view name);

// What the number beside each token of a vocabulary is.
enum class TokenNumbers {
  kIds,
  // Or scores. They are dropped, and a token's id is its line.
  kCounts,
  // Part of the token: each line is taken whole, whatever it resembles.
  kText,
};

// Messages call these options by the command's flags: key_column is
// --key-column, and keys_file is --keys. An option that the format has no use
// for is INVALID_ARGUMENT.
struct ImportOptions {
  // Unset: the file's name must tell.
  std::optional<Format> format = {};
  LoadMode mode = LoadMode::kCreate;
  OnDuplicate on_duplicate = OnDuplicate::kError;
  // Reads and checks everything, and changes nothing.
  bool dry_run = false;
  // Unset: those of the table merged into, or else what the file implies. A
  // value_shape must have as many elements as the file's rows.
  std::optional<DType> key_dtype = {};
  std::optional<DType> value_dtype = {};
  std::optional<Shape> value_shape = {};
  // Accepts NaN written as text. Binary formats always keep their bits.
  bool allow_nan = false;
  // Columns of csv and tsv (by default the first, and all the others), or of
  // parquet and jsonl (by default "key" and "value"). key_column can also name
  // an array of an .npz.
  std::string key_column = {};
  std::vector<std::string> value_columns = {};
  // Lines to pass over at the top of a csv or tsv file, such as a title.
  int64_t skip_lines = 0;
  // '.' or ',', for a csv or tsv file whose numbers leave it in doubt.
  std::optional<char> decimal_mark = {};
  // A vocabulary or an npy array, with the keys for the rows of npy,
  // safetensors, or csv or tsv with no header.
  std::string keys_file = {};
  // Which tensor of a safetensors file or array of an .npz, if it has several.
  std::string tensor = {};
  // The two stages: reading, in bytes of the files, and then storing, in rows.
  Progress read_progress = {};
  Progress store_progress = {};
  // The first row of csv or tsv is data, and columns are named 1, 2 and so on.
  bool no_header = false;
  // Leaves out the rows for which keys_file has no key, such as padding.
  bool allow_extra_rows = false;
  // For a vocabulary or keys_file. Unset: the numbers must tell.
  std::optional<TokenNumbers> token_numbers = {};
};

struct ImportResult {
  Format format = Format::kJsonl;
  TableOptions table = {};
  int64_t rows_read = 0;
  // Distinct keys among them.
  int64_t rows = 0;
};

// Loads the rows of `paths`, shards of one format and type or folders of them,
// into one table, in bounded memory. All or nothing, and synced, as
// Loader::Finish is.
// INVALID_ARGUMENT names the file, the line or row, and the cause.
absl::StatusOr<ImportResult> ImportFiles(const Store& store,
                                         const TableName& table,
                                         const std::vector<std::string>& paths,
                                         const ImportOptions& options = {});

struct ExportOptions {
  // Unset: the file's name must tell.
  std::optional<Format> format = {};
  // Where to write the keys, one a line. npy and safetensors need it unless the
  // keys are the row numbers; csv and tsv then have only values, and no header.
  std::string keys_file = {};
  // The tensor's name in a safetensors file. Empty means "values".
  std::string tensor = {};
  // In rows.
  Progress progress = {};
};

// Writes the table as it is now, in bounded memory, and returns how many rows
// that was. A file appears whole and synced, replacing any other at its path,
// or not at all. INVALID_ARGUMENT names a type or key that the format cannot
// hold; otherwise errors are those of Cursor::Next and of the disk.
absl::StatusOr<int64_t> ExportFile(const AnyTable& table,
                                   const std::string& path,
                                   const ExportOptions& options = {});

// In the calls below, elements must be exactly one key or value of that shape.

// One line of jsonl, without its line end: {"key": ..., "value": ...}. With no
// `value`, for a key that is absent, the value is null.
std::string RowToJson(const TableOptions& table, Elements key,
                      std::optional<Elements> value);

// For people: a bare number or string, or [1, 2.5] and ["a", "b"]. Control
// characters, bytes that are not UTF-8 and backslashes are escaped.
std::string ToDisplayText(Elements elements, const Shape& shape);

// A key or value as typed on a command line. A scalar string is taken as it is.
// Anything else is written as in jsonl, or as numbers between commas or spaces.
// INVALID_ARGUMENT if it is not of this dtype and shape.
absl::StatusOr<Array> ParseText(std::string_view text, DType dtype,
                                const Shape& shape);
// ParseText of the bytes that these hex digits spell.
absl::StatusOr<Array> ParseHex(std::string_view hex, DType dtype,
                               const Shape& shape);

}  // namespace stowtable

#endif  // STOWTABLE_FORMATS_H_
