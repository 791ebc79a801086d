#include "storage/seal.h"

#include "schema/flat.h"
#include "storage/keys.h"
#include "storage/rocks/range.h"
#include "store_generated.h"

namespace stowtable {

std::string EncodeSeal(const Seal& seal) {
  std::vector<fb::ChangeList> lists;
  lists.reserve(seal.change_lists.size());
  for (const ChangeList& list : seal.change_lists) {
    lists.emplace_back(list.since, list.last, list.weight, list.chunks);
  }
  flat::Builder out;
  const auto state = std::bit_cast<fb::State>(seal.state);
  flatbuffers::Offset<flatbuffers::Vector<const fb::ChangeList*>> stored;
  if (!lists.empty()) stored = out.CreateVectorOfStructs(lists);
  return std::string(flat::Finish(out, fb::CreateSeal(out, &state, stored)));
}

StatusOr<Seal> ReadSeal(const StoredTable& table,
                        const RocksSnapshot& snapshot) {
  if (table.family == nullptr) return DataLoss("its column family is missing");
  // The mark first: a fold in between then only makes the seal newer.
  ASSIGN_OR_RETURN(const std::string mark,
                   ReadValue(*table.family, snapshot, kTrimKey));
  ASSIGN_OR_RETURN(const std::string bytes,
                   ReadValue(*table.family, snapshot, kSealKey));
  Seal seal{table.initial, {}};
  if (!bytes.empty()) {
    const auto* stored = flat::Root<fb::Seal>(bytes);
    if (stored == nullptr || stored->state() == nullptr) {
      return DataLoss("its seal is malformed");
    }
    // A seal at 0 says only that the initial rows arrived.
    if (stored->state()->number() > 0) {
      seal.state = Load<TableState>(stored->state());
    }
    if (stored->change_lists() != nullptr) {
      for (const fb::ChangeList* list : *stored->change_lists()) {
        seal.change_lists.push_back(
            {list->since(), list->last(), list->weight(), list->chunks()});
      }
    }
  } else if (table.initial.rows > 0) {
    return DataLoss("the rows that it was loaded with are missing");
  }
  const uint64_t trimmed = LoadHead(mark);
  if (trimmed > seal.state.position.number) {
    return DataLoss("the rows of writes {} to {} are missing",
                    seal.state.position.number + 1, trimmed);
  }
  return seal;
}

}  // namespace stowtable
