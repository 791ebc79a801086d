#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "storage/catalog.h"

namespace stowtable {

// The keys that journal records (since, last] changed.
struct ChangeList {
  uint64_t since = 0;
  uint64_t last = 0;
  uint64_t weight = 0;  // keys and records, which is what the cap counts
  uint64_t chunks = 0;
};

// Says how much of the journal a family's rows hold. It is ingested with them,
// so neither can be there without the other.
struct Seal {
  TableState state;
  // Oldest first, without gaps, and ending at `state`.
  std::vector<ChangeList> change_lists;
};

std::string EncodeSeal(const Seal& seal);

// A null snapshot means now. DATA_LOSS if the family is missing, or if the
// journal was trimmed past the seal, which shows that an ingestion was lost.
StatusOr<Seal> ReadSeal(const StoredTable& table,
                        const RocksSnapshot& snapshot);

}  // namespace stowtable
