// The old shards of a table are merged in key order and dealt out, so each new
// shard receives its rows in the order that a snapshot needs.

#include <algorithm>
#include <map>
#include <memory>

#include "base/hash.h"
#include "base/meter.h"
#include "base/status.h"
#include "rows/merge.h"
#include "rows/spill.h"
#include "schema/codec.h"
#include "snapshot/snapshot_writer.h"
#include "stowtable/shard.h"
#include "view/view_state.h"

namespace stowtable {
namespace {

// For each table, its shard in each view.
using ShardsByTable = std::map<TableName, TableSources>;

TableOptions AsShard(TableOptions table, int32_t index, int32_t count) {
  table.attributes.erase(kShardIndexAttribute);
  table.attributes.erase(kShardCountAttribute);
  if (count > 1) {
    table.attributes[kShardIndexAttribute] = std::to_string(index);
    table.attributes[kShardCountAttribute] = std::to_string(count);
  }
  return table;
}

absl::Status CheckShardSet(const TableSources& shards, size_t inputs) {
  const TableOptions& first = shards.front()->options();
  if (first.space != Namespace::kTables) {
    return Invalid("a sparse map cannot be sharded; choose the tables");
  }
  if (shards.size() != inputs) {
    return Invalid("it is in only {} of the {} inputs; choose the tables",
                   shards.size(), inputs);
  }
  std::map<std::string, bool> seen;
  for (size_t index = 0; index < inputs; ++index) {
    seen[fmt::format("{} of {}", index, inputs)] = false;
  }
  for (size_t i = 0; i < inputs; ++i) {
    const TableOptions& table = shards[i]->options();
    const auto label = seen.find(ShardLabel(table));
    if (label == seen.end()) {
      return Invalid("input {} holds shard {}, but the number of inputs is {}",
                     i + 1, Quoted(ShardLabel(table)), inputs);
    }
    if (std::exchange(label->second, true)) {
      return Invalid("input {} repeats shard {}", i + 1, label->first);
    }
    if (!SameType(table, first)) {
      return Invalid("it is {} in input 1, but {} in input {}",
                     DescribeType(first), DescribeType(table), i + 1);
    }
    if (table.time_to_live != first.time_to_live ||
        AsShard(table, 0, 1).attributes != AsShard(first, 0, 1).attributes) {
      return Invalid("inputs 1 and {} give it other attributes or expiry",
                     i + 1);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ShardsByTable> CollectShards(
    const std::vector<View>& views, const std::vector<TableName>& names) {
  ShardsByTable tables;
  for (size_t i = 0; i < views.size(); ++i) {
    const auto sources = internal::ContentOf(views[i])->Select(names);
    RETURN_IF_ERROR(At(fmt::format("input {}", i + 1), sources.status()));
    for (const auto& source : *sources) {
      tables[source->options().name()].push_back(source);
    }
  }
  if (tables.empty()) return Invalid("there are no tables to reshard");
  for (const auto& [name, shards] : tables) {
    RETURN_IF_ERROR(At(Describe(name), CheckShardSet(shards, views.size())));
  }
  return tables;
}

// One new shard of one table. A snapshot is written from start to end, but rows
// arrive for all the new shards at once. They wait in a scratch file, so that
// the input is read only once.
class NewShard final : public TableSource {
 public:
  NewShard(std::shared_ptr<const File> scratch, TableOptions options,
           const TableState& state)
      : options_(std::move(options)),
        state_(state),
        rows_(std::move(scratch), LayoutOf(options_)) {}

  absl::Status Add(const Row& row) {
    ++state_.rows;
    return rows_.Add(row);
  }
  absl::Status Flush() { return rows_.Flush(); }
  // In place of any rows of its own.
  void Repeat(TableSourcePtr original) {
    state_.rows = original->state().rows;
    original_ = std::move(original);
  }

  const TableOptions& options() const override { return options_; }
  const TableState& state() const override { return state_; }
  absl::StatusOr<BatchSourcePtr> Scan() const override {
    return original_ != nullptr ? original_->Scan() : rows_.Read();
  }
  absl::Status Find(const Column& /*keys*/,
                    const Answers& /*answers*/) const override {
    return absl::InternalError("spilled rows can only be scanned");
  }

 private:
  const TableOptions options_;
  TableState state_;
  SpilledRows rows_;
  TableSourcePtr original_;
};
using NewShards = std::vector<std::shared_ptr<NewShard>>;

// A history of its own, which is past every id and write of the old shards.
TableState NewShardState(const TableSources& shards) {
  TableState state{.position = {.generation = RandomId()}};
  for (const auto& shard : shards) {
    state.counter = std::max(state.counter, shard->state().counter);
    state.written_micros =
        std::max(state.written_micros, shard->state().written_micros);
  }
  return state;
}

bool IsCopied(const TableSources& shards) {
  return shards.front()->options().attributes.contains(kShardCopyAttribute);
}

absl::StatusOr<uint64_t> DigestOf(const TableSource& table, Meter& meter) {
  uint64_t digest = 0;
  ASSIGN_OR_RETURN(const BatchSourcePtr rows, table.Scan());
  RETURN_IF_ERROR(ForEachBatch(*rows, meter, [&digest](const Batch& batch) {
    for (size_t i = 0; i < batch.size(); ++i)
      digest = Hash(batch[i].value, Hash(batch[i].key, digest));
    return absl::OkStatus();
  }));
  return digest;
}

const TableSourcePtr& ShardZero(const TableSources& shards) {
  return *std::ranges::find_if(shards, [](const TableSourcePtr& shard) {
    return ShardLabel(shard->options()).starts_with("0 of ");
  });
}

absl::Status RepeatTable(const TableSources& shards, Meter& meter,
                         const NewShards& copies) {
  const TableOptions& table = shards.front()->options();
  for (const auto& copy : copies) copy->Repeat(ShardZero(shards));
  if (table.attributes.at(kShardCopyAttribute) != "same")
    return meter.Advance(TotalRows(shards));
  ASSIGN_OR_RETURN(const uint64_t first, DigestOf(*shards.front(), meter));
  for (size_t i = 1; i < shards.size(); ++i) {
    ASSIGN_OR_RETURN(const uint64_t digest, DigestOf(*shards[i], meter));
    if (digest == first) continue;
    return Invalid(
        "{} must be the same in every shard, but inputs 1 and {} differ; if a "
        "training job was stopped in a step, resume it first",
        Describe(table.name()), i + 1);
  }
  return absl::OkStatus();
}

absl::Status DealTable(const TableSources& shards, Meter& meter,
                       const NewShards& dealt) {
  const TableOptions& table = shards.front()->options();
  const auto count = static_cast<int32_t>(dealt.size());
  std::vector<BatchSourcePtr> scans;
  for (const auto& shard : shards) {
    ASSIGN_OR_RETURN(scans.emplace_back(), shard->Scan());
  }
  const Codec codec(table);
  Array keys;
  std::vector<int32_t> homes;
  int64_t left = TotalRows(shards);
  const auto deal = [&](const Batch& rows) {
    homes.resize(rows.size());
    left -= std::ssize(rows);
    RETURN_IF_ERROR(codec.DecodeKeys(rows.keys, keys));
    RETURN_IF_ERROR(ShardOf(keys, ElementCount(table.key_shape), count, homes));
    for (size_t i = 0; i < rows.size(); ++i)
      RETURN_IF_ERROR(dealt[homes[i]]->Add(rows[i]));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachBatch(*MergeLayers(codec.layout(), std::move(scans)),
                               meter, deal));
  // The merge keeps one row for a key, and nothing says which is the right one.
  if (left != 0) {
    return Invalid("{}: {} of its rows have a key that another shard has too",
                   Describe(table.name()), left);
  }
  for (const auto& shard : dealt) RETURN_IF_ERROR(shard->Flush());
  return absl::OkStatus();
}

// `origin` has what the plans of all the shards take from the inputs.
absl::StatusOr<std::vector<SnapshotInfo>> WriteShards(
    const ShardsByTable& tables, int32_t count, const std::string& folder,
    const snapshot::WritePlan& origin) {
  const Progress& progress = origin.progress;
  int64_t read = 0;
  int64_t total = 0;
  for (const auto& [name, shards] : tables) {
    read += TotalRows(shards);
    total += TotalRows(shards) + (IsCopied(shards)
                                      ? count * ShardZero(shards)->state().rows
                                      : TotalRows(shards));
  }
  Meter meter(progress, total);
  ASSIGN_OR_RETURN(File file, File::Scratch(folder));
  const auto scratch = std::make_shared<const File>(std::move(file));
  std::vector<TableSources> outputs(count);
  for (const auto& [name, shards] : tables) {
    NewShards made;
    for (int32_t index = 0; index < count; ++index) {
      made.push_back(std::make_shared<NewShard>(
          scratch, AsShard(shards.front()->options(), index, count),
          NewShardState(shards)));
      outputs[index].push_back(made.back());
    }
    RETURN_IF_ERROR(IsCopied(shards) ? RepeatTable(shards, meter, made)
                                     : DealTable(shards, meter, made));
  }
  std::vector<SnapshotInfo> written;
  int64_t done = read;
  for (int32_t index = 0; index < count; ++index) {
    const snapshot::WritePlan plan{
        .time = origin.time,
        .label = fmt::format("shard {} of {}", index, count),
        .whole_store = origin.whole_store,
        .progress = [&](int64_t here, int64_t /*in this shard*/) {
          return !progress || progress(done + here, total);
        }};
    ASSIGN_OR_RETURN(
        written.emplace_back(),
        snapshot::Write(fmt::format("{}/shard-{}.stow", folder, index),
                        outputs[index], plan));
    done += TotalRows(outputs[index]);
  }
  return written;
}

absl::StatusOr<std::vector<SnapshotInfo>> PublishShards(
    const std::vector<View>& views, int32_t count, std::string folder,
    const ReshardOptions& options) {
  while (folder.size() > 1 && folder.back() == '/') folder.pop_back();
  ASSIGN_OR_RETURN(const bool exists, PathExists(folder));
  if (exists) return Error(Code::kAlreadyExists, "{} exists", folder);
  ASSIGN_OR_RETURN(const auto tables, CollectShards(views, options.tables));
  snapshot::WritePlan origin{.time = absl::InfinitePast(),
                             .whole_store = true,
                             .progress = options.progress};
  for (const View& view : views) {
    const auto content = internal::ContentOf(view);
    origin.time = std::max(origin.time, content->time);
    const std::optional<bool> whole = content->IsWholeStore(tables.size());
    if (whole != true && origin.whole_store != false)
      origin.whole_store = whole;
  }

  ASSIGN_OR_RETURN(PendingFile pending, PendingFile::CreateFolder(folder));
  const std::string& partial = pending.temporary_path();
  ASSIGN_OR_RETURN(auto written, WriteShards(tables, count, partial, origin));
  for (SnapshotInfo& file : written) {
    file.path.replace(0, partial.size(), folder);
  }
  RETURN_IF_ERROR(pending.Publish());
  return written;
}

}  // namespace

absl::StatusOr<std::vector<SnapshotInfo>> Reshard(
    const std::vector<View>& shards, int32_t shard_count,
    const std::string& folder, const ReshardOptions& options) {
  if (shard_count < 1 || shard_count > kMaxReshardCount) {
    return Invalid("the number of shards must be from 1 to {}, not {}",
                   kMaxReshardCount, shard_count);
  }
  if (folder.empty()) return Invalid("the folder's path is empty");
  return CatchAsStatus(
      [&] { return PublishShards(shards, shard_count, folder, options); });
}

}  // namespace stowtable
