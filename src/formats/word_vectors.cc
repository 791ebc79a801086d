// word2vec, GloVe and fastText: a key and its numbers on each row, and except
// in GloVe a first line with the number of rows and the width.

#include <algorithm>

#include "base/status.h"
#include "formats/cell.h"
#include "formats/element.h"
#include "formats/file_limits.h"
#include "formats/readers.h"
#include "formats/records/lines.h"
#include "formats/records/vector_line.h"
#include "formats/writers.h"

namespace stowtable::formats {
namespace {

struct VectorHeader {
  int64_t rows = 0;
  int64_t width = 0;
};

std::optional<VectorHeader> AsVectorHeader(std::string_view line) {
  line = WithoutEndSpaces(line);
  const int64_t width =
      PlainInteger(PopField(line, kSpaceOrTab).value_or("")).value_or(-1);
  const int64_t rows = PlainInteger(line).value_or(-1);
  if (rows < 0 || width < 0) return std::nullopt;
  return VectorHeader{rows, width};
}

absl::Status DeclareVectors(size_t width, RowSink& sink) {
  if (width == 0) return Invalid("the vectors have no numbers");
  if (width > kMaxWidth) {
    return Invalid("the vectors are wider than the limit of {}", kMaxWidth);
  }
  RETURN_IF_ERROR(sink.Declare({.key_dtype = DType::kString,
                                .value_dtype = DType::kFloat32,
                                .value_shape = {static_cast<int64_t>(width)}}));
  const DType dtype = sink.type().value_dtype;
  if (IsFloat(dtype) || IsInteger(dtype)) return absl::OkStatus();
  return Invalid("word vectors cannot be read as {}", DTypeName(dtype));
}

absl::StatusOr<VectorHeader> ReadVectorHeader(Lines& lines, RowSink& sink) {
  ASSIGN_OR_RETURN(const auto line, lines.Next());
  if (!line) return Invalid("line 1: the file is empty");
  const std::optional<VectorHeader> header = AsVectorHeader(*line);
  if (!header) {
    return Invalid(
        "line 1: expected a header of two integers, the rows and their width, "
        "but found {}; for a file with no header, pass --format glove",
        Quoted(*line));
  }
  RETURN_IF_ERROR(BlameLine(1, DeclareVectors(header->width, sink)));
  return *header;
}

absl::Status CheckRowCount(const VectorHeader& header, int64_t rows) {
  if (rows == header.rows) return absl::OkStatus();
  return Invalid("line 1: the header promises {} rows, but {} follow",
                 header.rows, rows);
}

// The rows of a text file. Keys may hold spaces, so a width that is too small
// breaks no single row: the spare numbers end up in the keys. This watches for
// that happening to them all.
class VectorRows {
 public:
  struct Row {
    std::string text;
    int64_t line;
  };

  VectorRows(Reading& job, Lines& lines) : job_(job), lines_(lines) {}

  // Reads the first few rows, from which the layout is learnt.
  absl::Status Sample() {
    constexpr size_t kRows = 16;
    constexpr size_t kBytes = size_t{16} << 20;
    for (size_t bytes = 0; sample_.size() < kRows && bytes < kBytes;) {
      ASSIGN_OR_RETURN(const auto text, NextLine());
      if (!text) break;
      bytes += text->size();
      sample_.push_back({std::string(*text), lines_.number()});
    }
    return absl::OkStatus();
  }
  const std::vector<Row>& sample() const { return sample_; }

  absl::Status AddAll(std::string_view gaps) {
    gaps_ = gaps;
    for (const Row& row : sample_) {
      RETURN_IF_ERROR(BlameLine(row.line, AddRow(row.text, row.line)));
    }
    while (true) {
      ASSIGN_OR_RETURN(const auto text, NextLine());
      if (!text) return absl::OkStatus();
      const int64_t line = lines_.number();
      RETURN_IF_ERROR(BlameLine(line, AddRow(*text, line)));
    }
  }

  int64_t count() const { return count_; }
  // GloVe adds a row for unknown words, which its header does not count.
  bool ends_with_unknown() const { return ends_with_unknown_; }

  // `exempt` rows set the width themselves.
  absl::Status CheckWidth(int64_t line, int64_t exempt) const {
    // One key such as "route 66" proves nothing.
    const bool telling = spilled_ > 1 || spilled_fraction_;
    if (!telling || spilled_ < count_ - exempt) return absl::OkStatus();
    if (tab_line_ != 0) {
      return Invalid(
          "line {}: a tab stands before a number, where spaces separate the "
          "others; separate them all alike",
          tab_line_);
    }
    return Invalid(
        "line {}: this line gives a width of {}, but all later rows have more "
        "numbers",
        line, ElementCount(job_.sink.type().value_shape));
  }

 private:
  // The next line that is not blank.
  absl::StatusOr<std::optional<std::string_view>> NextLine() {
    while (true) {
      ASSIGN_OR_RETURN(const auto line, lines_.Next());
      if (!line) return std::nullopt;
      if (const auto text = WithoutEndSpaces(*line); !text.empty()) return text;
    }
  }

  absl::Status AddRow(std::string_view text, int64_t line) {
    ASSIGN_OR_RETURN(
        std::string_view key,
        SplitVectorRow(text, gaps_, job_.options.allow_nan, job_.sink.value()));
    RETURN_IF_ERROR(ParseKeyElement(key, job_.sink.key(), 0));
    ends_with_unknown_ = key == "<unk>";
    if (const std::string_view tail = NumberEnding(key); !tail.empty()) {
      ++spilled_;
      spilled_fraction_ = spilled_fraction_ || !IsIntegerText(tail);
      key.remove_suffix(tail.size());
      if (tab_line_ == 0 && key.ends_with('\t')) tab_line_ = line;
    }
    ++count_;
    return job_.sink.Add(line);
  }

  Reading& job_;
  Lines& lines_;
  std::vector<Row> sample_;
  std::string_view gaps_;
  bool ends_with_unknown_ = false;
  int64_t count_ = 0;
  int64_t spilled_ = 0;
  bool spilled_fraction_ = false;
  int64_t tab_line_ = 0;  // the first whose number spilled after a tab
};

// The first key may end in a number, as "pier 39" does. One other row that is
// shorter may be cut short, but two that agree show the width.
size_t GloveWidth(const std::vector<VectorRows::Row>& rows,
                  std::string_view gaps) {
  std::vector<size_t> widths;
  widths.reserve(rows.size());
  for (const auto& row : rows)
    widths.push_back(CountEndNumbers(row.text, gaps));
  const size_t least = *std::min_element(widths.begin(), widths.end());
  const auto agreeing = std::count(widths.begin(), widths.end(), least);
  return least > 0 && 2 * agreeing > std::ssize(widths) ? least : widths[0];
}

// Text would often pass for binary: any four bytes are a float.
absl::Status RefuseTextRows(Input& input, size_t width) {
  constexpr size_t kTextBytesPerNumber = 32;
  ASSIGN_OR_RETURN(std::string_view line,
                   input.PeekThrough("\n", (width + 8) * kTextBytesPerNumber));
  line = TrimSpaces(line);
  const size_t numbers = line.size() - std::min(line.find(' '), line.size());
  // One or two digits and an LF turn up in real floats by chance.
  if (numbers < 4 || CountEndNumbers(line, kSpace) < width)
    return absl::OkStatus();
  return Invalid("line 2: the numbers are text; pass --format word2vec");
}

// False at the end of the file.
absl::StatusOr<bool> ReadBinaryRow(Reading& job, size_t width, int64_t row) {
  ASSIGN_OR_RETURN(std::string_view key,
                   job.input.PeekThrough(" ", kMaxKeyBytes + 2));
  if (key.find_first_not_of("\r\n") == std::string_view::npos &&
      key.size() <= kMaxKeyBytes) {
    return false;
  }
  if (!key.ends_with(' ')) {
    if (key.size() <= kMaxKeyBytes) return Invalid("the file ends in a key");
    return Invalid("the key is longer than the limit of {} bytes",
                   kMaxKeyBytes);
  }
  ASSIGN_OR_RETURN(key, job.input.Take(key.size()));
  key.remove_suffix(1);
  // The original program ends each row with an LF, and gensim does not.
  if (key.starts_with('\n')) key.remove_prefix(1);
  if (key.find('\n') != std::string_view::npos) {
    return Invalid("the key {} holds a line break, so the width may be wrong",
                   Quoted(key));
  }
  RETURN_IF_ERROR(ParseKeyElement(key, job.sink.key(), 0));
  const size_t size = width * sizeof(float);
  ASSIGN_OR_RETURN(const std::string_view bytes, job.input.Take(size));
  if (bytes.size() < size) {
    return Invalid("the file ends {} bytes short of the vector",
                   size - bytes.size());
  }
  RETURN_IF_ERROR(
      Convert({DType::kFloat32, bytes.data(), width}, job.sink.value()));
  RETURN_IF_ERROR(job.sink.Add(row));
  return true;
}

enum class VectorStyle { kWord2Vec, kBinary, kGlove };

absl::Status CheckWord(std::string_view word, VectorStyle style,
                       const Output& output) {
  // Published GloVe files have keys with spaces. The programs that read the
  // other formats end a key at its first.
  if (style != VectorStyle::kGlove && word.find(' ') != std::string::npos) {
    return Invalid("a key cannot hold a space");
  }
  if (style != VectorStyle::kBinary &&
      (!NumberEnding(word).empty() || EndsAbbreviated(word, kSpace))) {
    return Invalid("its last word would be read as part of the vector");
  }
  return CheckBareKey(word, output);
}

absl::Status WriteVectors(Writing& job, VectorStyle style) {
  const bool binary = style == VectorStyle::kBinary;
  const size_t width = ElementCount(job.table.value_shape);
  if (!IsFloat(job.table.value_dtype) || job.table.value_shape.size() > 1 ||
      (binary && job.table.value_dtype == DType::kFloat64) || width == 0 ||
      width > kMaxWidth) {
    return job.Refuse(fmt::format("vectors of 1 to {} floats of up to {} bits",
                                  kMaxWidth, binary ? 32 : 64));
  }
  if (style != VectorStyle::kGlove) {
    RETURN_IF_ERROR(
        job.output.WriteLine(fmt::format("{} {}", job.cursor.rows(), width)));
  }
  std::string line;
  Array floats(DType::kFloat32, width);
  return job.ForEachRow([&](Elements key, Elements value) {
    line.clear();
    AppendElement(key, 0, line);
    RETURN_IF_ERROR(CheckWord(line, style, job.output));
    if (binary) {
      RETURN_IF_ERROR(Convert(value, floats));
      line.append(" ").append(BytesOf(floats));
    } else {
      for (size_t i = 0; i < width; ++i) AppendElement(value, i, line += ' ');
    }
    return job.output.WriteLine(line);
  });
}

}  // namespace

absl::Status ReadWord2Vec(Reading& job) {
  Lines lines(job.input, Lines::First::kSyntax);
  ASSIGN_OR_RETURN(const VectorHeader header,
                   ReadVectorHeader(lines, job.sink));
  VectorRows rows(job, lines);
  RETURN_IF_ERROR(rows.Sample());
  const auto fits = [&](std::string_view gaps) {
    return std::cmp_greater_equal(CountEndNumbers(rows.sample()[0].text, gaps),
                                  header.width);
  };
  const bool tabs =
      !rows.sample().empty() && !fits(kSpace) && fits(kSpaceOrTab);
  RETURN_IF_ERROR(rows.AddAll(tabs ? kSpaceOrTab : kSpace));
  if (!rows.ends_with_unknown() || rows.count() - 1 != header.rows) {
    RETURN_IF_ERROR(CheckRowCount(header, rows.count()));
  }
  return rows.CheckWidth(/*line=*/1, /*exempt=*/0);
}

absl::Status ReadGlove(Reading& job) {
  Lines lines(job.input, Lines::First::kBareKey);
  VectorRows rows(job, lines);
  RETURN_IF_ERROR(rows.Sample());
  const auto& sample = rows.sample();
  if (sample.empty()) return absl::OkStatus();
  const auto& [first, line] = sample[0];
  // With no header to give the width, it takes two rows to show tabs at work.
  const bool tabs = sample.size() > 1 && CountEndNumbers(first, kSpace) == 0;
  const std::string_view gaps = tabs ? kSpaceOrTab : kSpace;
  const size_t width = GloveWidth(sample, gaps);
  if (width == 0) {
    return BlameLine(
        line, WithRowHint(Invalid("expected a key and numbers, but found {}",
                                  Quoted(first)),
                          first));
  }
  const std::optional<VectorHeader> header = AsVectorHeader(first);
  const auto has_header = [line = line] {
    return Invalid("line {}: this is a header; pass --format word2vec", line);
  };
  if (header && header->width > 1 && sample.size() > 1 &&
      std::cmp_greater_equal(CountEndNumbers(sample[1].text, kSpaceOrTab),
                             header->width)) {
    return has_header();
  }
  RETURN_IF_ERROR(BlameLine(line, DeclareVectors(width, job.sink)));
  RETURN_IF_ERROR(rows.AddAll(gaps));
  if (header && header->width == 1 && header->rows > 0 &&
      header->rows == rows.count() - 1) {
    return has_header();
  }
  return rows.CheckWidth(line, /*exempt=*/1);
}

absl::Status ReadWord2VecBinary(Reading& job) {
  Lines lines(job.input, Lines::First::kBareKey);
  ASSIGN_OR_RETURN(const VectorHeader header,
                   ReadVectorHeader(lines, job.sink));
  RETURN_IF_ERROR(RefuseTextRows(job.input, header.width));
  for (int64_t row = 1;; ++row) {
    const uint64_t offset = job.input.offset();
    const absl::StatusOr<bool> more = ReadBinaryRow(job, header.width, row);
    if (!more.ok()) {
      return Blame(fmt::format("row {}, at byte {}", row, offset),
                   more.status());
    }
    if (!*more) return CheckRowCount(header, row - 1);
  }
}

absl::Status WriteWord2Vec(Writing& job) {
  return WriteVectors(job, VectorStyle::kWord2Vec);
}

absl::Status WriteWord2VecBinary(Writing& job) {
  return WriteVectors(job, VectorStyle::kBinary);
}

absl::Status WriteGlove(Writing& job) {
  return WriteVectors(job, VectorStyle::kGlove);
}

}  // namespace stowtable::formats
