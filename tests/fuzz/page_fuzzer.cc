// The readers of a segment. An input is a byte that picks the table's layout,
// one with the length of the root, the root, and a section. The target renews
// their checksums, as a forger could, and has them looked up, scanned and
// sampled in a real database.

#include <string>
#include <vector>

#include "base/hash.h"
#include "fuzz/fuzz.h"
#include "storage/garbage.h"
#include "storage/keys.h"
#include "storage/rocks/range.h"
#include "storage/runs/paged_segment.h"
#include "storage/runs/run.h"
#include "storage/runs/section.h"
#include "storage/runs/segment_writer.h"
#include "support/page_sizes.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

constexpr std::array<Layout, 4> kFuzzedLayouts = {
    {{8, 12},
     {4, 0, true},
     {kVariableWidth, 3},
     {kVariableWidth, kVariableWidth, true}}};

// A database keeps a little for each file that it has had, so it is made anew
// now and then.
SegmentHomePtr NewHome(const Layout& layout) {
  struct Place {
    TempDir dir;
    std::shared_ptr<Family> family =
        Must(Must(Database::Open({.path = dir / "db",
                                  .mode = DatabaseOptions::Mode::kCreate}))
                 ->NewFamily());
    int uses = 0;
  };
  thread_local std::unique_ptr<Place> place;
  if (place == nullptr || ++place->uses == 100)
    place = std::make_unique<Place>();
  return std::make_shared<SegmentHome>(place->family, layout);
}

std::string KeyNumbered(const Layout& layout, int number) {
  const std::string key = fmt::format("{:04}-and-more", number);
  return key.substr(0, layout.key_width == kVariableWidth ? 4 + number % 9
                                                          : layout.key_width);
}

// In an input, each piece has its length in the place of its checksum.
std::string Signed(std::string bytes, uint64_t segment, uint32_t section) {
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size();) {
    const size_t size = std::clamp<size_t>(Load<uint32_t>(&bytes[at]),
                                           sizeof(uint64_t), bytes.size() - at);
    SignPiece(&bytes[at], size, {segment, section, static_cast<uint32_t>(at)});
    at += size;
  }
  return bytes;
}

// The inverse. Pieces are found by trying their checksums.
std::string Unsigned(const std::string& bytes, uint64_t segment,
                     uint32_t section) {
  std::string input = bytes;
  for (size_t at = 0, size = 8; at < bytes.size(); size += 8) {
    std::string piece = bytes.substr(at, size);
    SignPiece(piece.data(), size,
              {segment, section, static_cast<uint32_t>(at)});
    if (!bytes.substr(at).starts_with(piece)) continue;
    input.replace(at, sizeof size, BytesOf(size));
    at += std::exchange(size, 0);
  }
  return input;
}

void RequireSoundOrDamaged(const Status& status) {
  Require(status.ok() || absl::IsDataLoss(status), "damage is DATA_LOSS");
}

void ReadEveryWay(const SegmentHomePtr& home, const SegmentPtr& segment) {
  const Layout& layout = home->layout();
  const auto check = [&](const Row& row) {
    Require(layout.key_width == kVariableWidth ||
                row.key.size() == layout.key_width,
            "keys fit the layout");
    Require(row.removed || layout.value_width == kVariableWidth ||
                row.value.size() == layout.value_width,
            "values fit the layout");
    // So that a sanitizer sees any byte that is out of bounds.
    Require(Hash(row.key) != 0 || Hash(row.value) != 0, "rows can be read");
  };
  Meter unwatched;
  for (const std::string& from : {std::string(), KeyNumbered(layout, 17)}) {
    RequireSoundOrDamaged(
        ForEachBatch(*segment->Scan(from), unwatched, [&](const Batch& rows) {
          for (size_t i = 0; i < rows.size(); ++i) check(rows[i]);
          return OkStatus();
        }));
  }
  ColumnBuffer keys(layout.key_width);
  std::vector<uint32_t> all;
  for (int i = 0; i < 40; ++i) {
    keys.Add(KeyNumbered(layout, i));
    all.push_back(i);
  }
  std::vector<uint8_t> found(all.size());
  std::vector<std::string> values(all.size());
  RequireSoundOrDamaged(
      FindInRuns(*home, std::array{Run{{segment}}}, keys.column(), all,
                 {.found = found.data(), .strings = values.data()},
                 Holding::kNothing, check));
  RequireSoundOrDamaged(segment->KeyAt(300).status());
}

void StoreAndRead(const Layout& layout, std::string_view section,
                  std::string_view root) {
  const SegmentHomePtr home = NewHome(layout);
  const uint64_t id = RandomId();
  {
    Ingestion files(Must(home->database().KeepOpen()), home->family());
    Require(
        files.BeginLargeValues().ok() &&
            files.Put(SectionKey(id, 0), Signed(std::string(section), id, 0))
                .ok() &&
            files
                .Put(SectionKey(id, kRootSection),
                     Signed(std::string(root), id, kRootSection))
                .ok() &&
            files.Ingest().ok(),
        "any bytes can be stored");
  }
  ReadEveryWay(home, OpenPagedSegment(
                         home, {.id = id, .last_key = "\xff", .sections = 1}));
  Require(CollectGarbage(*home).ok(), "any segment can be deleted");
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  const WithPageSizes one_section({.page = 96});
  std::vector<std::string> seeds;
  for (const Layout& layout : kFuzzedLayouts) {
    const BatchSourcePtr rows =
        GatherRows(layout, 15, [&](size_t i, BatchBuffer& out) {
          const std::string value(
              layout.value_width == kVariableWidth ? i * i : layout.value_width,
              'v');
          out.Add(Row{KeyNumbered(layout, static_cast<int>(2 * i)), value, 7,
                      i % 4 == 1});
        });
    const SegmentHomePtr home = NewHome(layout);
    Ingestion files(Must(home->database().KeepOpen()), home->family());
    BatchReader reader;
    const uint64_t id =
        Must(WriteSegment(home, reader, *rows, files))->info().id;
    Require(files.Ingest().ok(), "a segment can be stored");
    const auto stored = [&](uint32_t section) {
      return Unsigned(
          Must(ReadValue(home->family(), {}, SectionKey(id, section))), id,
          section);
    };
    const std::string root = stored(kRootSection);
    seeds.push_back(std::string{static_cast<char>(seeds.size()),
                                static_cast<char>(root.size())} +
                    root + stored(0));
  }
  return seeds;
}

}  // namespace stowtable::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2 || size < 2U + data[1]) return 0;
  const auto& layouts = stowtable::test::kFuzzedLayouts;
  const std::string_view rest(reinterpret_cast<const char*>(data) + 2,
                              size - 2);
  stowtable::test::StoreAndRead(layouts[data[0] % layouts.size()],
                                rest.substr(data[1]), rest.substr(0, data[1]));
  return 0;
}
