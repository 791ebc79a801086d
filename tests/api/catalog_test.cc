// Creating, naming, listing and dropping tables.

#include <algorithm>
#include <filesystem>

#include "api/fixture.h"

namespace stowtable {
namespace {

using namespace std::string_literals;
using Catalog = StoreTest;
using NameList = std::vector<std::string>;

TEST_F(Catalog, ModesSayWhetherTheTableMayExist) {
  const auto open = [this](OpenMode mode) {
    return store_.OpenTable({.shared_name = "users", .mode = mode});
  };
  EXPECT_ERROR(open(OpenMode::kMustExist), kNotFound, "users");
  EXPECT_ERROR(store_.GetTable({"", "users"}), kNotFound, "users");
  EXPECT_OK(open(OpenMode::kMustBeNew));
  EXPECT_ERROR(open(OpenMode::kMustBeNew), kAlreadyExists, "users");
  EXPECT_OK(open(OpenMode::kMustExist));
  EXPECT_OK(store_.GetTable({"localhost", "users"}));
  EXPECT_ERROR(store_.OpenTable({}), kInvalidArgument, "shared_name");
}

TEST_F(Catalog, NamesAreData) {
  const std::string longest(kMaxNameBytes, 'n');
  std::vector<TableName> names = {{"a", "b/c"},
                                  {"a/b", "c"},
                                  {"a\0"s, "b"},
                                  {"a", "\0b"s},
                                  {"..", "../../x"},
                                  {"default", "default"},
                                  {"a", "\xff\n"},
                                  {longest, longest},
                                  {"a", "B"},
                                  {"a", "b"},
                                  {"a", "b", Namespace::kSparseMaps}};
  std::ranges::sort(names);
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    const auto& [container, name, space] = names[i];
    ASSERT_OK(
        OpenInts(name, {.container = container, .space = space}).Put(0, i));
  }
  EXPECT_ERROR(store_.OpenTable({.shared_name = longest + "n"}),
               kInvalidArgument, "limit");
  Reopen();
  const std::vector<TableInfo> listed = Must(store_.ListTables());
  ASSERT_EQ(listed.size(), names.size());
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    EXPECT_EQ(listed[i].options.name(), names[i]);
    EXPECT_TRUE(
        Holds(Must(IntTable::From(store_.GetTable(names[i]))), {{0, i}}));
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir_.path()), {}),
            1);
}

TEST_F(Catalog, AMismatchShowsBothTypes) {
  ASSERT_OK(store_.OpenTable({.shared_name = "t", .value_shape = {16}}));
  Reopen();
  const std::pair<TableOptions, const char*> others[] = {
      {{.key_dtype = DType::kString, .value_shape = {16}},
       "string -> float32[16]"},
      {{.value_dtype = DType::kInt32, .value_shape = {16}},
       "int64 -> int32[16]"},
      {{.key_shape = {1}, .value_shape = {16}}, "int64[1] -> float32[16]"},
      {{.value_shape = {4, 4}}, "int64 -> float32[4, 4]"}};
  for (auto [options, text] : others) {
    options.shared_name = "t";
    EXPECT_ERROR(store_.OpenTable(options), kInvalidArgument, text);
    EXPECT_ERROR(store_.OpenTable(options), kInvalidArgument,
                 "int64 -> float32[16]");
  }
  const auto typed = IntTable::From(store_.GetTable({"", "t"}));
  EXPECT_ERROR(typed, kInvalidArgument, "float32");
  EXPECT_ERROR(typed, kInvalidArgument, "int64");
}

TEST_F(Catalog, SettingsCountOnlyAtCreation) {
  const std::map<std::string, std::string> attributes = {
      {"k\0"s, std::string(kMaxAttributeBytes - 2, 'v')}};
  OpenInts("t", {.initial_num_buckets = 64,
                 .max_load_factor = 0.5F,
                 .attributes = attributes});
  Reopen();
  const TableOptions options =
      OpenInts("t", {.attributes = {{"a", "b"}}}).options();
  EXPECT_EQ(options.container, "localhost");
  EXPECT_EQ(options.initial_num_buckets, 64);
  EXPECT_EQ(options.max_load_factor, 0.5F);
  EXPECT_TRUE(options.attributes == attributes);
}

TEST_F(Catalog, InfoHasRowsAndTheLastWrite) {
  EXPECT_EQ(Must(OpenInts().Info()).last_write, absl::InfinitePast());
  seconds_ = 5;
  ASSERT_OK(OpenInts().Insert({1, 2}, {1, 2}));
  const absl::Time written = Now();
  seconds_ = 9;
  ASSERT_OK(store_.Compact());
  Reopen();
  for (const TableInfo& info :
       {Must(store_.ListTables()).at(0), Must(OpenInts().Info())}) {
    EXPECT_EQ(info.rows, 2);
    EXPECT_EQ(info.last_write, written);
  }
}

TEST_F(Catalog, HandlesFailAfterADropEvenIfTheNameReturns) {
  const IntTable old = OpenInts();
  ASSERT_OK(old.Put(1, 1));
  ASSERT_OK(store_.Compact());
  ASSERT_OK(old.Put(2, 2));
  ASSERT_OK(store_.DropTable({"", "t"}));
  EXPECT_ERROR(store_.DropTable({"", "t"}), kNotFound, "\"t\"");
  EXPECT_TRUE(Holds(OpenInts(), {}));
  for (const absl::Status& status :
       {old.Get(1).status(), old.Put(3, 3), old.Replace(3, 3),
        old.Size().status(), old.Export().status(), old.Stats().status()}) {
    EXPECT_ERROR(status, kNotFound, "\"t\"");
  }
  Reopen();
  EXPECT_TRUE(Holds(OpenInts(), {}));
  ASSERT_OK(store_.DropTable({"", "t"}));
  Reopen();
  EXPECT_EQ(Names(), NameList{});
}

TEST_F(Catalog, AResetTakesExactlyOneContainer) {
  OpenInts("gone", {.container = "a"});
  OpenInts("map", {.container = "a", .space = Namespace::kSparseMaps});
  OpenInts("below", {.container = "a/b"});
  OpenInts("local");
  ASSERT_OK(store_.ResetContainer("a"));
  ASSERT_OK(store_.ResetContainer("unknown"));
  Reopen();
  EXPECT_EQ(Names(), (NameList{"below", "local"}));
  ASSERT_OK(store_.ResetContainer(""));
  EXPECT_EQ(Names(), NameList{"below"});
}

TEST_F(Catalog, PrivateTablesAreSeenOnlyThroughTheirHandles) {
  const IntTable first = OpenInts("", {.is_private = true});
  const IntTable second = OpenInts("", {.is_private = true});
  ASSERT_OK(first.Put(1, 1));
  ASSERT_OK(second.Replace(2, 2));
  ASSERT_OK(store_.Compact());
  EXPECT_EQ(Names(), NameList{});
  EXPECT_FALSE(store_.GetTable({}).ok());
  EXPECT_TRUE(Must(store_.GetView()).ListTables().empty());
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  EXPECT_TRUE(Must(View::Open(dir_ / "s.stow")).ListTables().empty());
  ASSERT_OK(store_.Restore(dir_ / "s.stow"));
  ASSERT_OK(store_.ResetContainer(""));
  EXPECT_TRUE(Holds(first, {{1, 1}}));
  EXPECT_TRUE(Holds(second, {{2, 2}}));
  Reopen();
  EXPECT_EQ(Names(), NameList{});
}

TEST_F(Catalog, APrivateTablesSpaceGoesWithItsLastHandleOrTheProcess) {
  const auto disk_bytes = [this] {
    uint64_t total = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(path_ + "/db")) {
      std::error_code deleted_meanwhile;
      const uint64_t bytes = file.file_size(deleted_meanwhile);
      if (!deleted_meanwhile && file.path().extension() == ".sst") {
        total += bytes;
      }
    }
    return total;
  };
  for (const bool restart : {false, true}) {
    std::optional<IntTable> table = OpenInts("", {.is_private = true});
    ASSERT_OK(table->Replace(Range(0, 30'000), Range(0, 30'000)));
    const uint64_t full = disk_bytes();
    if (restart) Reopen();
    table.reset();
    EXPECT_TRUE(Eventually([&] { return disk_bytes() < full / 2; })) << restart;
  }
}

}  // namespace
}  // namespace stowtable
