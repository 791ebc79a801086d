#include "storage/seal.h"

#include <utility>

#include "schema/flat.h"
#include "storage/keys.h"
#include "storage/rocks/range.h"
#include "storage/runs/format1_rows.h"
#include "storage/runs/paged_segment.h"
#include "storage/upkeep.h"
#include "store_generated.h"

namespace stowtable {
namespace {

Status MalformedSeal() { return DataLoss("its seal is malformed"); }

flatbuffers::Offset<fb::Run> AddRun(flat::Builder& out, const Run& run) {
  std::vector<flatbuffers::Offset<fb::Segment>> segments;
  for (const SegmentPtr& segment : run.segments) {
    const SegmentInfo& info = segment->info();
    const auto first_key = flat::AddBytes(out, info.first_key);
    const auto last_key = flat::AddBytes(out, info.last_key);
    segments.push_back(fb::CreateSegment(out, info.id, first_key, last_key,
                                         info.entries, info.bytes,
                                         info.sections));
  }
  const auto stored = out.CreateVector(segments);
  return fb::CreateRun(out, stored, flat::AddBytes(out, run.from), run.inputs);
}

// Null if `bytes` are empty.
StatusOr<const fb::Seal*> ParseSeal(const std::string& bytes) {
  if (bytes.empty()) return nullptr;
  const auto* stored = flat::Root<fb::Seal>(bytes);
  if (stored == nullptr || stored->state() == nullptr) return MalformedSeal();
  return stored;
}

StatusOr<Runs> OpenRuns(const SegmentHomePtr& home, const fb::Seal& stored) {
  Runs runs;
  for (const fb::Run* each : *stored.runs()) {
    Run& run = runs.emplace_back(
        Run{{}, std::string(flat::Bytes(each->from())), each->inputs()});
    if (run.inputs > stored.runs()->size() - runs.size())
      return MalformedSeal();
    for (const fb::Segment* segment : *each->segments()) {
      const auto open =
          segment->id() == kFormat1Segment ? OpenFormat1Rows : OpenPagedSegment;
      run.segments.push_back(open(
          home, {segment->id(), std::string(flat::Bytes(segment->first_key())),
                 std::string(flat::Bytes(segment->last_key())),
                 segment->entries(), segment->bytes(), segment->sections()}));
    }
  }
  return runs;
}

Runs Format1Runs(const SegmentHomePtr& home, int64_t rows) {
  return {Run{{OpenFormat1Rows(home, {.id = kFormat1Segment,
                                      .entries = static_cast<uint64_t>(rows),
                                      .bytes = DiskBytes(home->family())})}}};
}

}  // namespace

std::string EncodeSeal(const Seal& seal) {
  flat::Builder out;
  std::vector<fb::ChangeList> lists;
  lists.reserve(seal.change_lists.size());
  for (const ChangeList& list : seal.change_lists) {
    lists.emplace_back(list.since, list.last, list.weight, list.chunks);
  }
  flatbuffers::Offset<flatbuffers::Vector<const fb::ChangeList*>> stored;
  if (!lists.empty()) stored = out.CreateVectorOfStructs(lists);
  std::vector<flatbuffers::Offset<fb::Run>> runs;
  for (const Run& run : *seal.runs) runs.push_back(AddRun(out, run));
  const auto state = std::bit_cast<fb::State>(seal.state);
  return std::string(flat::Finish(
      out, fb::CreateSeal(out, &state, stored, out.CreateVector(runs))));
}

StatusOr<Seal> ReadSeal(const SegmentHomePtr& home, const TableState& initial) {
  ASSIGN_OR_RETURN(const std::string mark,
                   ReadValue(home->family(), {}, kTrimKey));
  ASSIGN_OR_RETURN(const std::string bytes,
                   ReadValue(home->family(), {}, kSealKey));
  ASSIGN_OR_RETURN(const fb::Seal* stored, ParseSeal(bytes));
  Seal seal{initial};
  if (stored != nullptr) {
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
    ASSIGN_OR_RETURN(Runs runs, stored->runs() != nullptr
                                    ? OpenRuns(home, *stored)
                                    : Format1Runs(home, seal.state.rows));
    seal.runs = std::make_shared<Runs>(std::move(runs));
  } else if (initial.rows > 0) {
    return DataLoss("the rows that it was loaded with are missing");
  }
  const uint64_t trimmed = LoadHead(mark);
  if (trimmed > seal.state.position.number) {
    return DataLoss("the rows of writes {} to {} are missing",
                    seal.state.position.number + 1, trimmed);
  }
  return seal;
}

StatusOr<std::set<uint64_t>> SealedSegments(const Family& family) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadValue(family, {}, kSealKey));
  ASSIGN_OR_RETURN(const fb::Seal* stored, ParseSeal(bytes));
  std::set<uint64_t> ids;
  if (stored == nullptr) return ids;
  if (stored->runs() == nullptr) return std::set{kFormat1Segment};
  for (const fb::Run* run : *stored->runs()) {
    for (const fb::Segment* segment : *run->segments())
      ids.insert(segment->id());
  }
  return ids;
}

}  // namespace stowtable
