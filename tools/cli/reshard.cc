// reshard.

#include "base/status.h"
#include "command.h"
#include "progress.h"
#include "stowtable/shard.h"

namespace stowtable::cli {
namespace {

class ReshardCommand : public Command {
 public:
  explicit ReshardCommand(CLI::App& app) : Command(app) {
    Words("PATH", paths_, "A snapshot or store of each shard, in any order");
    parser()
        .add_option("--shards", count_, "How many shards to make")
        ->required()
        ->check(CLI::Range(1, kMaxReshardCount))
        ->option_text("COUNT");
    parser()
        .add_option("--into", folder_, "A new folder for their snapshots")
        ->required()
        ->option_text("FOLDER");
    TableChoice("Only this table; may be repeated");
    Examples(
        "The folder appears whole or not at all. A table that is not sharded "
        "counts as\nthe only shard, both as the input and as the result.",
        {"reshard data --table words --shards 2 --into halves",
         "reshard halves/shard-0.stow halves/shard-1.stow --shards 3 --into "
         "thirds"});
  }

  absl::StatusOr<Outcome> Run() override {
    ProgressBar bar;
    std::vector<View> views;
    for (const std::string& path : paths_) {
      ASSIGN_OR_RETURN(const View view, View::Open(path));
      views.push_back(view);
    }
    ASSIGN_OR_RETURN(
        const std::vector<SnapshotInfo> written,
        Reshard(views, count_, folder_,
                {.tables = chosen_tables(), .progress = bar.Stage("dealing")}));
    bar.Erase();

    Json shards = Json::array();
    std::string text;
    for (const SnapshotInfo& snapshot : written) {
      ASSIGN_OR_RETURN(const View view, View::Open(snapshot.path));
      shards.push_back(SnapshotJson(snapshot));
      shards.back()["tables"] = RowCountsJson(view.ListTables());
      text +=
          fmt::format("wrote {}: {}, {}\n", Shown(snapshot.path),
                      TotalsText(view.ListTables()), SizeText(snapshot.bytes));
    }
    Report({{"shards", shards}}, text);
    return Outcome::kDone;
  }

 private:
  std::vector<std::string> paths_;
  int32_t count_ = 0;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> NewReshard(CLI::App& app) {
  return std::make_unique<ReshardCommand>(app);
}

}  // namespace stowtable::cli
