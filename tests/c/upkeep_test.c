/* Looking after a store: its tables, cursors, backups and recovery. */

#define _XOPEN_SOURCE 700 /* NOLINT */

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

static int IsRecent(double seconds) {
  const double now = (double)time(NULL);
  return seconds > now - 600 && seconds < now + 2;
}

static void TablesAreRenamedAndCopied(void) {
  stowtable_store* store = Open("store");
  stowtable_table* old = IntTable(store, "old");
  stowtable_table* taken = IntTable(store, "taken");
  stowtable_table* moved = NULL;
  const stowtable_string box = stowtable_str("box");
  const stowtable_string name = stowtable_str("new");
  int64_t rows = 0;
  OK(stowtable_table_insert(old, INTS(1), INTS(10)));
  OK(stowtable_store_rename_table(store, NAME("old"), box, name, NULL));
  FAILS(stowtable_table_size(old, &rows), NOT_FOUND, "old");
  OK(stowtable_store_get_table(store, box, name, &moved));
  CHECK(Get(moved, 1) == 10);

  stowtable_move_options* options = NULL;
  OK(stowtable_move_options_new(&options));
  FAILS(stowtable_store_copy_table(store, box, name, NAME("taken"), options),
        ALREADY_EXISTS, "taken");
  FAILS(stowtable_store_rename_table(store, box, name, NAME("taken"), options),
        ALREADY_EXISTS, "taken");
  FAILS(stowtable_store_copy_table(store, NAME("old"), NAME("other"), options),
        NOT_FOUND, "old");
  stowtable_move_options_set_replace(options, 1);
  OK(stowtable_store_copy_table(store, box, name, NAME("taken"), options));
  OK(stowtable_table_insert(moved, INTS(1), INTS(11)));
  CHECK(Get(taken, 1) == 10);
  OK(stowtable_store_rename_table(store, box, name, NAME("taken"), options));
  CHECK(Get(taken, 1) == 11);
  stowtable_move_options_free(options);
  stowtable_table_free(old);
  stowtable_table_free(taken);
  stowtable_table_free(moved);
  OK(stowtable_store_close(store));
}

static void InfoShowsWhatWasAltered(void) {
  stowtable_store* store = Open("store");
  stowtable_table_options* options =
      Define("t", STOWTABLE_INT64, STOWTABLE_INT64);
  stowtable_table_options_set_attribute(options, stowtable_str("gone"),
                                        stowtable_str("1"));
  stowtable_table_options_set_attribute(options, stowtable_str("kept"),
                                        stowtable_str("2"));
  stowtable_table_options_set_initial_num_buckets(options, 64);
  stowtable_table_options_set_max_load_factor(options, 0.5F);
  stowtable_table* table = Make(store, options);
  stowtable_report* info = NULL;
  OK(stowtable_table_info(table, &info));
  CHECK(Real(info, "time_to_live") == INFINITY &&
        Real(info, "last_write") == -INFINITY);
  CHECK(Integer(info, "initial_num_buckets") == 64 &&
        Real(info, "max_load_factor") == 0.5);
  CHECK(TextIs(info, "shared_name", "t") && Integer(info, "is_private") == 0);
  stowtable_report_free(info);

  stowtable_table_changes* changes = NULL;
  OK(stowtable_table_insert(table, INTS(1), INTS(10)));
  OK(stowtable_table_changes_new(&changes));
  stowtable_table_changes_set_time_to_live(changes, 3600.5);
  stowtable_table_changes_remove_attribute(changes, stowtable_str("gone"));
  stowtable_table_changes_set_attribute(changes, stowtable_str("new"),
                                        kDefault);
  FAILS(stowtable_store_alter_table(store, NAME("u"), changes, NULL, NULL),
        NOT_FOUND, "u");
  OK(stowtable_store_alter_table(store, NAME("t"), changes, NULL, NULL));
  OK(stowtable_table_info(table, &info));
  CHECK(Real(info, "time_to_live") == 3600.5 &&
        IsRecent(Real(info, "last_write")));
  CHECK(Integer(info, "rows") == 1 && ListSize(info, "attributes") == 2);
  const stowtable_report* kept = Item(info, "attributes", 0);
  const stowtable_report* added = Item(info, "attributes", 1);
  CHECK(TextIs(kept, "name", "kept") && TextIs(kept, "value", "2"));
  CHECK(TextIs(added, "name", "new") && TextIs(added, "value", ""));
  stowtable_report_free(info);

  stowtable_table_changes_set_time_to_live(changes, INFINITY);
  OK(stowtable_store_alter_table(store, NAME("t"), changes, NULL, NULL));
  OK(stowtable_table_info(table, &info));
  CHECK(Real(info, "time_to_live") == INFINITY && Get(table, 1) == 10);
  stowtable_report_free(info);

  stowtable_table_changes_set_time_to_live(changes, NAN);
  FAILS(stowtable_store_alter_table(store, NAME("t"), changes, NULL, NULL),
        INVALID_ARGUMENT, "NaN");
  FAILS(stowtable_store_alter_table(store, NAME("t"), NULL, NULL, NULL),
        INVALID_ARGUMENT, "NULL");
  stowtable_table_changes_free(changes);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

/* Counts in `seen` each key that a cursor gives, and returns how many values
 * came with them. */
static size_t Scan(const stowtable_table* table,
                   const stowtable_cursor_options* options, int* seen) {
  stowtable_cursor* cursor = NULL;
  stowtable_elements keys;
  stowtable_elements values;
  size_t rows = 0;
  size_t total = 0;
  OK(stowtable_table_export_with_options(table, options, &cursor));
  do {
    OK(stowtable_cursor_next(cursor, &keys, &values, &rows));
    for (size_t i = 0; i < rows; ++i) ++seen[((const int64_t*)keys.data)[i]];
    total += values.size;
  } while (rows > 0);
  stowtable_cursor_free(cursor);
  return total;
}

static void CursorsGiveSomeRows(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_cursor_options* options = NULL;
  stowtable_cursor* cursor = NULL;
  int seen[100] = {0};
  OK(stowtable_table_insert(table, Range(100), Range(100)));
  OK(stowtable_cursor_options_new(&options));
  for (int part = 0; part < 3; ++part) {
    stowtable_cursor_options_set_part(options, part, 3);
    const size_t rows = Scan(table, options, seen);
    CHECK(rows > 0 && rows < 100);
  }
  for (int key = 0; key < 100; ++key) CHECK(seen[key] == 1);

  stowtable_cursor_options_set_part(options, 3, 3);
  FAILS(stowtable_table_export_with_options(table, options, &cursor),
        INVALID_ARGUMENT, "part");
  stowtable_cursor_options_set_part(options, 0, 1);
  stowtable_cursor_options_set_from(options, INTS(90));
  stowtable_cursor_options_set_keys_only(options, 1);
  CHECK(Scan(table, options, seen) == 0);
  for (int key = 0; key < 100; ++key) CHECK(seen[key] == (key < 90 ? 1 : 2));
  stowtable_cursor_options_set_from(options, INTS(1, 2));
  FAILS(stowtable_table_export_with_options(table, options, &cursor),
        INVALID_ARGUMENT, "key");
  stowtable_table_free(table);

  /* The options keep their own copy of the key. */
  char from[] = "b";
  stowtable_elements keys;
  stowtable_elements values;
  size_t rows = 0;
  table = Make(store, Define("words", STOWTABLE_STRING, STOWTABLE_INT64));
  OK(stowtable_table_insert(table, STRINGS({"a", 1}, {"c", 1}), INTS(1, 2)));
  stowtable_cursor_options_set_from(options, STRINGS({from, 1}));
  from[0] = 'z';
  OK(stowtable_table_export_with_options(table, options, &cursor));
  stowtable_cursor_options_free(options);
  OK(stowtable_cursor_next(cursor, &keys, &values, &rows));
  CHECK(rows == 1 && Equal(*(const stowtable_string*)keys.data, "c", 1));
  stowtable_cursor_free(cursor);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

/* Lasts until the next call. */
static const char* PathOf(const stowtable_report* info) {
  static char name[4096];
  stowtable_string path = kDefault;
  OK(stowtable_report_string(info, "path", &path));
  snprintf(name, sizeof name, "%.*s", (int)path.size, path.data);
  return name;
}

static void BackupsMakeChains(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_table_free(IntTable(store, "other"));
  stowtable_snapshot_options* options = NULL;
  stowtable_report* files[3];
  OK(stowtable_snapshot_options_new(&options));
  stowtable_snapshot_options_set_chains(options, 1, 1);
  stowtable_snapshot_options_set_label(options, stowtable_str("nightly"));
  stowtable_snapshot_options_add_table(options, NAME("t"));
  for (int i = 0; i < 3; ++i) {
    OK(stowtable_table_insert(table, INTS(1), INTS(i)));
    OK(stowtable_store_write_backup(store, "backups", options, &files[i]));
    CHECK(Exists(PathOf(files[i])) &&
          TextIs(files[i], "parent_id", "") == (i != 1));
  }
  CHECK(!Exists(PathOf(files[0])) && !Exists(PathOf(files[1])));
  CHECK(TextHas(files[1], "parent_file", ".stow") &&
        !TextIs(files[1], "id", ""));
  CHECK(TextIs(files[2], "label", "nightly") &&
        Integer(files[2], "whole_store") == 0);
  CHECK(Integer(files[2], "bytes") > 0 && IsRecent(Real(files[2], "time")));
  for (int i = 0; i < 3; ++i) stowtable_report_free(files[i]);

  stowtable_snapshot_options_set_base(options, "full.stow");
  FAILS(stowtable_store_write_backup(store, "backups", options, NULL),
        INVALID_ARGUMENT, "base");
  stowtable_snapshot_options_free(options);

  stowtable_view* view = NULL;
  OK(stowtable_store_view(store, &view));
  OK(stowtable_table_insert(table, INTS(1), INTS(99)));
  OK(stowtable_view_write_backup(view, "whole", NULL, NULL));
  stowtable_view_free(view);
  OK(stowtable_store_restore(store, "whole", NULL));
  CHECK(Get(table, 1) == 2);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void ADamagedStoreIsRecovered(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_report* report = NULL;
  OK(stowtable_table_insert(table, INTS(1), INTS(10)));
  OK(stowtable_store_write_backup(store, "backups", NULL, NULL));
  OK(stowtable_table_insert(table, INTS(2), INTS(20)));
  OK(stowtable_store_write_backup(store, "backups", NULL, &report));
  /* The newest snapshot is spoiled, so the one before it has to serve. */
  const char* name = PathOf(report);
  CHECK(truncate(name, Integer(report, "bytes") / 2) == 0);
  stowtable_report_free(report);
  stowtable_table_free(table);
  FAILS(stowtable_recover("store", NULL, &report), UNAVAILABLE, "");
  OK(stowtable_store_close(store));

  OK(stowtable_recover("store", NULL, &report));
  CHECK(Integer(report, "needed") == 0);
  CHECK(Integer(Item(report, "tables", 0), "source") ==
        STOWTABLE_SOURCE_INTACT);
  stowtable_report_free(report);

  stowtable_recover_options* options = NULL;
  CHECK(remove("store/STORE") == 0);
  OK(stowtable_recover_options_new(&options));
  stowtable_recover_options_set_dry_run(options, 1);
  OK(stowtable_recover("store", options, &report));
  const stowtable_report* kept = Item(report, "tables", 0);
  CHECK(Integer(report, "needed") == 1 && TextHas(report, "damage", "STORE"));
  CHECK(Integer(kept, "source") == STOWTABLE_SOURCE_SALVAGED &&
        Integer(kept, "rows") == 2);
  stowtable_report_free(report);
  FAILS(stowtable_store_open("store", NULL, &store), DATA_LOSS, "STORE");

  stowtable_recover_options_set_dry_run(options, 0);
  stowtable_recover_options_set_snapshot_only(options, 1);
  FAILS(stowtable_recover("store", options, &report), DATA_LOSS,
        "nothing was modified");
  stowtable_recover_options_set_snapshot_folder(options, "backups");
  OK(stowtable_recover("store", options, &report));
  stowtable_recover_options_free(options);
  kept = Item(report, "tables", 0);
  CHECK(TextIs(kept, "shared_name", "t") &&
        Integer(kept, "source") == STOWTABLE_SOURCE_SNAPSHOT);
  CHECK(TextHas(kept, "snapshot", "backups/") && !TextIs(kept, "damage", ""));
  CHECK(IsRecent(Real(kept, "as_of")) &&
        TextHas(report, "set_aside", "store/"));
  CHECK(TextHas(Item(report, "skipped_snapshots", 0), "message",
                strrchr(name, '/')));
  stowtable_report_free(report);

  store = Open("store");
  table = IntTable(store, "t");
  CHECK(Size(table) == 1 && Get(table, 1) == 10);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

int main(void) {
  const Test tests[] = {TablesAreRenamedAndCopied, InfoShowsWhatWasAltered,
                        CursorsGiveSomeRows, BackupsMakeChains,
                        ADamagedStoreIsRecovered};
  RUN(tests);
  return 0;
}
