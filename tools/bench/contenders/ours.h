// stowtable as a contender, through its public API alone.

#pragma once

#include <memory>
#include <string>

#include "bench/contenders/contender.h"
#include "stowtable/store.h"

namespace stowtable::bench {

TableOptions TableOptionsFor(const Dataset& data);

struct OurSetup {
  Durability durability = Durability::kProcessCrash;
  int64_t memory_budget = 0;
  int64_t max_journal_bytes = 0;
};

// One table of a store. All other options have their defaults.
class Ours final : public Database {
 public:
  // Opens or creates the store and the table, and does not wait for warming.
  Ours(const std::string& path, const Dataset& data,
       const OurSetup& setup = {});

  const Store& store() const { return store_; }
  const AnyTable& table() const { return table_; }

  void Find(const Array& keys, std::span<float> out) const override;
  void Insert(const Array& keys, std::span<const float> values) override;
  void Settle() override;
  uint64_t Scan() const override;

 private:
  Store store_;
  AnyTable table_;
};

// Makes a store that holds `data`, and closes it.
void LoadOurs(const std::string& path, const Dataset& data,
              int64_t initial_num_buckets = 0);
std::shared_ptr<Ours> OpenWarm(const std::string& path, const Dataset& data,
                               const OurSetup& setup = {});
// LoadOurs, then OpenWarm.
std::shared_ptr<Ours> LoadWarm(const std::string& path, const Dataset& data);

// For a table of a store or of a snapshot.
std::shared_ptr<const Finder> FinderFor(AnyTable table);
// Calls Table::Get for each key. For 64-bit keys and the standard width.
std::shared_ptr<const Finder> OneKeyFinderFor(const AnyTable& table);
uint64_t ScanTable(const AnyTable& table);

}  // namespace stowtable::bench
