// The snapshot reader. An input is the files "0", "1", ... of a folder, end to
// end. Their checksums are repaired, so that mutations reach what lies behind.

#include <unistd.h>

#include <string>
#include <vector>

#include "fuzz/fuzz.h"
#include "snapshot/fake_table.h"
#include "snapshot/folder.h"

namespace stowtable::test {
namespace {

constexpr size_t kMaxFuzzedFiles = 4;

// Whether `status` is OK. `sound` says that the chain has passed Verify.
bool Passes(const absl::Status& status, bool sound) {
  Require(status.ok() || !sound, "what verifies can be read");
  Require(status.ok() || absl::IsDataLoss(status) || absl::IsNotFound(status) ||
              absl::IsUnimplemented(status),
          "a bad file gets one of the documented codes");
  return status.ok();
}

void ReadTable(const TableSource& table, bool sound) {
  const size_t width = LayoutOf(table.options()).key_width;
  ColumnBuffer keys(width);
  std::vector<std::string> scanned;
  const BatchSourcePtr rows = Must(table.Scan());
  Meter unwatched;
  Passes(ForEachBatch(*rows, unwatched,
                      [&](const Batch& batch) {
                        keys.Add(batch.keys);
                        for (size_t i = 0; i < batch.size(); ++i)
                          scanned.emplace_back(batch.values[i]);
                        return absl::OkStatus();
                      }),
         sound);
  // These reach the index even where the scan failed at once.
  for (int64_t number = 0; number < 40; number += 3) {
    std::string key = KeyOf(number);
    if (width != kVariableWidth) key.resize(width);
    keys.Add(key);
    if (key.size() > 64) break;
  }
  std::vector<uint8_t> found(keys.size());
  std::vector<std::string> values(keys.size());
  std::vector<int64_t> times(keys.size());
  const absl::Status status =
      table.Find(keys.column(), {.found = found.data(),
                                 .strings = values.data(),
                                 .stamps = times.data()});
  if (!Passes(status, sound) || !sound) return;
  for (size_t i = 0; i < scanned.size(); ++i) {
    Require(found[i] == 1 && values[i] == scanned[i], "Find agrees with Scan");
  }
}

void ReadChain(const absl::StatusOr<snapshot::Chain>& chain) {
  if (!Passes(chain.status(), false)) return;
  const bool sound = Passes(chain->Verify({}), false);
  for (const auto& table : chain->tables()) ReadTable(*table, sound);
}

void ReadAsFolder(std::string_view input) {
  static const TempDir dir;
  std::vector<std::string> paths;
  while (!input.empty() && paths.size() < kMaxFuzzedFiles) {
    std::string file(input.substr(0, input.find(snapshot::kMagic, 1)));
    input.remove_prefix(file.size());
    RepairChecksums(file);
    paths.push_back(dir / std::to_string(paths.size()));
    WriteFile(paths.back(), file);
  }
  const auto last = snapshot::OpenChain(paths.empty() ? "" : paths.back());
  ReadChain(last);
  if (!last.ok()) Passes(snapshot::OpenNewest(dir.path()).status(), false);
  for (const std::string& path : paths) ::unlink(path.c_str());
}

// Each prefix of a chain of three, with fixed ids and salts.
void AddChainSeeds(std::vector<FakeTable> tables,
                   std::vector<std::string>& seeds) {
  const TempDir dir;
  std::string base;
  std::string input;
  for (uint8_t i = 0; i < 3; ++i) {
    base = WriteSmall(dir / std::to_string(i), tables, base,
                      {.id = {i}, .salt = i, .label = "seed"})
               .path;
    input += ReadFile(base);
    seeds.push_back(input);
    for (FakeTable& table : tables) {
      table.Remove(i);
      table.Put(i + 5, i);
    }
  }
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  FakeTable words({.shared_name = "words",
                   .key_dtype = DType::kString,
                   .value_dtype = DType::kString,
                   .time_to_live = absl::Hours(1),
                   .attributes = {{"a", "b"}}});
  words.Put("", "empty", 1);
  words.Put("word", "", 2);
  FakeTable long_words = words;
  for (int i = 0; i < 32; ++i) long_words.Put("k" + std::to_string(i), "v");
  std::vector<std::string> seeds;
  AddChainSeeds({FakeTable::Numbers("t", 32)}, seeds);
  AddChainSeeds({FakeTable::Numbers("t", 2), words}, seeds);
  AddChainSeeds({long_words}, seeds);
  return seeds;
}

}  // namespace stowtable::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  stowtable::test::ReadAsFolder({reinterpret_cast<const char*>(data), size});
  return 0;
}
