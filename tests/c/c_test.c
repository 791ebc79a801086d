/* The C interface, from C: stores, tables, commits, loaders and snapshots. */

#define _XOPEN_SOURCE 700 /* NOLINT */

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

static void RowsSurviveReopening(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  int written = -1;
  OK(stowtable_table_was_written(table, &written));
  CHECK(written == 0);
  OK(stowtable_table_replace(table, INTS(9), INTS(90)));
  OK(stowtable_table_replace(table, INTS(1), INTS(10)));
  OK(stowtable_table_insert(table, INTS(2, 3), INTS(20, 30)));
  OK(stowtable_table_accumulate(table, INTS(1, 1), INTS(1, 2)));
  OK(stowtable_table_remove(table, INTS(2)));
  OK(stowtable_store_sync(store));
  OK(stowtable_store_compact(store));
  OK(stowtable_store_close(store));
  FAILS(stowtable_table_remove(table, INTS(1)), FAILED_PRECONDITION, "closed");
  stowtable_table_free(table);

  store = Open("store");
  OK(stowtable_store_get_table(store, kDefault, stowtable_str("t"), &table));
  OK(stowtable_table_wait_until_warm(table, INFINITY));
  CHECK(Size(table) == 2 && Get(table, 1) == 13 && Get(table, 2) == -1);
  uint64_t bytes = 0;
  OK(stowtable_table_memory_bytes(table, &bytes));
  OK(stowtable_table_was_written(table, &written));
  CHECK(bytes > 0 && written == 1);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void ShapesAndAttributesAreKept(void) {
  stowtable_store* store = Open("store");
  const int64_t shape[] = {2};
  stowtable_table_options* options =
      Define("t", STOWTABLE_INT64, STOWTABLE_INT64);
  stowtable_table_options_set_key(options, STOWTABLE_INT64, shape, 1);
  stowtable_table_options_set_attribute(options, stowtable_str("a"),
                                        stowtable_str("b"));
  stowtable_table* table = Make(store, options);

  size_t rank = 0;
  CHECK(stowtable_table_key_shape(table, &rank)[0] == 2 && rank == 1);
  stowtable_table_value_shape(table, &rank);
  CHECK(rank == 0 && stowtable_table_value_dtype(table) == STOWTABLE_INT64);
  stowtable_string value = kDefault;
  CHECK(!stowtable_table_attribute(table, stowtable_str("b"), &value));
  CHECK(stowtable_table_attribute(table, stowtable_str("a"), &value));
  CHECK(Equal(value, "b", 1));

  int64_t ids[2] = {-1, -1};
  uint8_t found[2] = {9, 9};
  OK(stowtable_table_assign_ids(table, INTS(5, 6, 7, 8), ids));
  OK(stowtable_table_contains(table, INTS(5, 7, 7, 8), found));
  CHECK(ids[0] == 0 && ids[1] == 1 && found[0] == 0 && found[1] == 1);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void UnsignedKeysComeInTheirOwnOrder(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table =
      Make(store, Define("t", STOWTABLE_UINT64, STOWTABLE_INT64));
  CHECK(stowtable_table_key_dtype(table) == STOWTABLE_UINT64);
  OK(stowtable_table_insert(
      table, ELEMENTS(STOWTABLE_UINT64, uint64_t, UINT64_MAX, 0), INTS(1, 2)));
  FAILS(stowtable_table_remove(table, INTS(-1)), INVALID_ARGUMENT,
        "uint64, not int64");

  stowtable_cursor* cursor = NULL;
  stowtable_elements keys;
  stowtable_elements values;
  size_t rows = 0;
  OK(stowtable_table_export(table, &cursor));
  OK(stowtable_cursor_next(cursor, &keys, &values, &rows));
  CHECK(rows == 2 && keys.dtype == STOWTABLE_UINT64);
  CHECK(((const uint64_t*)keys.data)[1] == UINT64_MAX);
  CHECK(((const int64_t*)values.data)[1] == 1);
  stowtable_cursor_free(cursor);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void StringsAreAnyBytes(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table =
      Make(store, Define("t", STOWTABLE_STRING, STOWTABLE_STRING));
  OK(stowtable_table_insert(table, STRINGS({"a\0", 2}, {NULL, 0}),
                            STRINGS({"\xff", 1}, {"a\0", 2})));

  stowtable_string values[2];
  uint8_t found[2];
  stowtable_results out = {STOWTABLE_STRING, values, 2, NULL};
  const stowtable_elements keys = STRINGS({"", 0}, {"a", 1});
  FAILS(stowtable_table_find(table, keys, keys, out, found), INVALID_ARGUMENT,
        "buffer");
  OK(stowtable_buffer_new(&out.buffer));
  OK(stowtable_table_find_or_insert(table, keys, STRINGS({"?", 1}), out,
                                    found));
  CHECK(Equal(values[0], "a\0", 2) && Equal(values[1], "?", 1));
  CHECK(found[0] == 1 && found[1] == 0 && Size(table) == 3);
  /* Results serve as keys, though they lie in the buffer. */
  OK(stowtable_table_find(table, STRINGS(values[0], values[1]), keys, out,
                          NULL));
  CHECK(Equal(values[0], "\xff", 1) && Equal(values[1], "a", 1));
  stowtable_buffer_free(out.buffer);

  stowtable_cursor* cursor = NULL;
  stowtable_elements got_keys;
  stowtable_elements got_values;
  size_t rows = 0;
  OK(stowtable_table_export(table, &cursor));
  stowtable_table_free(table);
  OK(stowtable_cursor_next(cursor, &got_keys, &got_values, &rows));
  CHECK(stowtable_cursor_rows(cursor) == 3 && rows == 3 && got_keys.size == 3);
  CHECK(Equal(((const stowtable_string*)got_keys.data)[2], "a\0", 2));
  CHECK(Equal(((const stowtable_string*)got_values.data)[2], "\xff", 1));
  OK(stowtable_cursor_next(cursor, &got_keys, &got_values, &rows));
  CHECK(rows == 0);
  stowtable_cursor_free(cursor);
  OK(stowtable_store_close(store));
}

static void CommitsAndLoadsAreAllOrNothing(void) {
  stowtable_store* store = Open("store");
  stowtable_table* left = IntTable(store, "left");
  stowtable_table* right = IntTable(store, "right");
  stowtable_commit* commit = NULL;
  OK(stowtable_commit_new(&commit));
  stowtable_commit_insert(commit, left, INTS(1, 2), INTS(10, 20));
  stowtable_commit_remove(commit, left, INTS(2));
  stowtable_commit_accumulate(commit, right, INTS(1), INTS(5));
  OK(stowtable_store_apply(store, commit));
  stowtable_commit_remove(commit, NULL, INTS(1));
  FAILS(stowtable_store_apply(store, commit), INVALID_ARGUMENT, "NULL");
  stowtable_commit_free(commit);
  CHECK(Size(left) == 1 && Get(right, 1) == 5);

  stowtable_table_options* options =
      Define("left", STOWTABLE_INT64, STOWTABLE_INT64);
  stowtable_loader* loader = NULL;
  int64_t rows = 0;
  OK(stowtable_store_load(store, options, STOWTABLE_LOAD_REPLACE,
                          STOWTABLE_DUPLICATE_FIRST, &loader));
  stowtable_table_options_free(options);
  OK(stowtable_loader_add(loader, INTS(7, 7), INTS(1, 2)));
  CHECK(Get(left, 7) == -1);
  OK(stowtable_loader_finish(loader, &rows));
  CHECK(rows == 1 && Get(left, 7) == 1 && Get(left, 1) == -1);
  stowtable_loader_free(loader);

  stowtable_listing* listing = NULL;
  OK(stowtable_store_drop_table(store, kDefault, stowtable_str("left")));
  OK(stowtable_store_list_tables(store, &listing));
  CHECK(stowtable_listing_size(listing) == 1);
  CHECK(Equal(stowtable_listing_container(listing, 0), "localhost", 9));
  CHECK(Equal(stowtable_listing_name(listing, 0), "right", 5));
  stowtable_listing_free(listing);
  OK(stowtable_store_reset_container(store, stowtable_str("localhost")));
  FAILS(stowtable_table_size(right, &rows), NOT_FOUND, "");
  stowtable_table_free(left);
  stowtable_table_free(right);
  OK(stowtable_store_close(store));
}

static int64_t GetInView(const char* path, int64_t key) {
  stowtable_view* view = NULL;
  stowtable_table* table = NULL;
  OK(stowtable_view_open(path, &view));
  OK(stowtable_view_verify(view));
  OK(stowtable_view_get_table(view, kDefault, stowtable_str("t"), &table));
  stowtable_view_free(view);
  FAILS(stowtable_table_remove(table, INTS(key)), FAILED_PRECONDITION, "");
  const int64_t value = Get(table, key);
  stowtable_table_free(table);
  return value;
}

static void SnapshotsAreReadAndRestored(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_snapshot_options* options = NULL;
  stowtable_view* view = NULL;
  OK(stowtable_table_insert(table, INTS(1), INTS(10)));
  OK(stowtable_store_write_snapshot(store, "full.stow", NULL));
  OK(stowtable_table_insert(table, INTS(1), INTS(11)));
  OK(stowtable_snapshot_options_new(&options));
  stowtable_snapshot_options_set_base(options, "full.stow");
  OK(stowtable_store_write_snapshot(store, "delta.stow", options));
  OK(stowtable_store_view(store, &view));
  OK(stowtable_table_insert(table, INTS(1), INTS(12)));
  OK(stowtable_view_write_snapshot(view, "view.stow", NULL));
  stowtable_view_free(view);
  CHECK(GetInView("full.stow", 1) == 10 && GetInView("delta.stow", 1) == 11);
  CHECK(GetInView("view.stow", 1) == 11 && GetInView("store", 1) == 12);

  stowtable_snapshot_options_add_table(options, kDefault,
                                       stowtable_str("other"));
  FAILS(stowtable_store_restore(store, "full.stow", options), NOT_FOUND,
        "other");
  stowtable_snapshot_options_free(options);
  OK(stowtable_store_restore(store, "full.stow", NULL));
  OK(stowtable_restore_new("delta.stow", "copy", NULL));
  CHECK(Get(table, 1) == 10 && GetInView("copy", 1) == 11);
  CHECK(unlink("full.stow") == 0);
  FAILS(stowtable_view_open("delta.stow", &view), NOT_FOUND, "full.stow");
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void OnePathIsOneStore(void) {
  stowtable_options* options = NULL;
  stowtable_store* first = NULL;
  stowtable_store* second = NULL;
  OK(stowtable_options_new(&options));
  stowtable_options_set_durability(options, STOWTABLE_PROCESS_CRASH);
  OK(stowtable_store_open("store/", options, &first));
  CHECK(symlink("store", "link") == 0);
  FAILS(stowtable_store_open("link", NULL, &second), FAILED_PRECONDITION,
        "durability");
  OK(stowtable_store_open("./link/.", options, &second));
  CHECK(strcmp(stowtable_store_path(first), stowtable_store_path(second)) == 0);

  stowtable_table* table = IntTable(first, "t");
  OK(stowtable_store_close(first));
  OK(stowtable_table_insert(table, INTS(1), INTS(10)));
  stowtable_options_set_memory_budget(options, 1 << 30);
  FAILS(stowtable_store_open("store", options, &first), FAILED_PRECONDITION,
        "memory_budget");
  stowtable_options_set_mode(options, STOWTABLE_MUST_BE_NEW);
  FAILS(stowtable_store_open("store", options, &first), ALREADY_EXISTS, "");
  CHECK(rename("store", "moved") == 0);
  FAILS(stowtable_store_open("store", NULL, &first), FAILED_PRECONDITION,
        "removed or replaced");
  CHECK(rename("moved", "store") == 0);
  OK(stowtable_store_close(second));
  stowtable_table_free(table);
  stowtable_options_free(options);
  CHECK(GetInView("store", 1) == 10);
}

static void MisuseIsAnError(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_table* other = table;
  const stowtable_elements no_data = {STOWTABLE_INT64, NULL, 1};
  const stowtable_elements bad_dtype = {256 + STOWTABLE_INT64, &no_data, 1};
  const stowtable_elements too_many = {STOWTABLE_STRING, &kDefault, SIZE_MAX};
  FAILS(stowtable_table_remove(NULL, INTS(1)), INVALID_ARGUMENT, "NULL");
  FAILS(stowtable_table_remove(table, no_data), INVALID_ARGUMENT, "NULL");
  FAILS(stowtable_table_remove(table, bad_dtype), INVALID_ARGUMENT,
        "dtype 261");
  FAILS(stowtable_table_remove(table, STRINGS({"a", 1})), INVALID_ARGUMENT,
        "int64");
  FAILS(stowtable_table_insert(table, INTS(1, 2), INTS(1)), INVALID_ARGUMENT,
        "");
  FAILS(stowtable_table_wait_until_warm(table, NAN), INVALID_ARGUMENT, "NaN");
  FAILS(stowtable_store_write_snapshot(store, NULL, NULL), INVALID_ARGUMENT,
        "NULL");
  /* The standard library throws for this one. */
  FAILS(stowtable_table_remove(table, too_many), RESOURCE_EXHAUSTED, "memory");

  stowtable_table_options* options =
      Define("u", STOWTABLE_INT64, STOWTABLE_INT64);
  stowtable_table_options_set_mode(options, 3);
  stowtable_table_options_set_mode(options, STOWTABLE_MUST_EXIST);
  FAILS(stowtable_store_open_table(store, options, &other), INVALID_ARGUMENT,
        "open mode 3");
  CHECK(other == NULL && Size(table) == 0);
  stowtable_table_options_free(options);
  stowtable_table_free(table);
  stowtable_table_free(NULL);
  OK(stowtable_store_close(store));
  OK(stowtable_store_close(NULL));
}

int main(void) {
  const Test tests[] = {RowsSurviveReopening,
                        ShapesAndAttributesAreKept,
                        UnsignedKeysComeInTheirOwnOrder,
                        StringsAreAnyBytes,
                        CommitsAndLoadsAreAllOrNothing,
                        SnapshotsAreReadAndRestored,
                        OnePathIsOneStore,
                        MisuseIsAnError};
  CHECK(stowtable_abi_minor() == STOWTABLE_ABI_MINOR);
  CHECK(strchr(stowtable_version(), '.') != NULL);
  RUN(tests);
  return 0;
}
