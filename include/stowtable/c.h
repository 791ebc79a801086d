/* The C interface: libstowtable_c, and the only binary interface promised.
 * Within one STOWTABLE_ABI_MAJOR functions are only added, and the plain
 * structs below never change.
 *
 * Each call does what its C++ namesake does; store.h, any_table.h, view.h and
 * embedding.h state durability and errors. In addition:
 *
 * - A call that can fail returns NULL or an error, which the caller frees. No
 *   exception leaves the library.
 * - A handle is given through the last parameter, and is NULL after an error.
 *   Handles may be freed in any order, and freeing NULL does nothing.
 * - Stores, tables, views, embeddings and optimizers are safe to use from any
 *   threads at once. Any other handle belongs to one thread at a time, unless
 *   it is only read.
 * - No pointer argument is kept after the call, but for a callback and its
 *   context in options. None may be NULL unless a comment says so. Calls that
 *   can fail check for that. */

#ifndef STOWTABLE_C_H_
#define STOWTABLE_C_H_

/* NOLINTBEGIN: C has its own conventions. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The major number is in the library's soname. The minor one counts additions,
 * so a program needs a library whose number is at least the one it saw here. */
#define STOWTABLE_ABI_MAJOR 1
#define STOWTABLE_ABI_MINOR 1
int stowtable_abi_minor(void);
/* The release, such as "0.1.0". */
const char* stowtable_version(void);

typedef struct stowtable_buffer stowtable_buffer;
typedef struct stowtable_commit stowtable_commit;
typedef struct stowtable_cursor stowtable_cursor;
typedef struct stowtable_cursor_options stowtable_cursor_options;
typedef struct stowtable_embedding stowtable_embedding;
typedef struct stowtable_embedding_options stowtable_embedding_options;
typedef struct stowtable_error stowtable_error;
typedef struct stowtable_listing stowtable_listing;
typedef struct stowtable_loader stowtable_loader;
typedef struct stowtable_move_options stowtable_move_options;
typedef struct stowtable_optimizer stowtable_optimizer;
typedef struct stowtable_options stowtable_options;
typedef struct stowtable_recover_options stowtable_recover_options;
typedef struct stowtable_report stowtable_report;
typedef struct stowtable_rows stowtable_rows;
typedef struct stowtable_snapshot_options stowtable_snapshot_options;
typedef struct stowtable_step_options stowtable_step_options;
typedef struct stowtable_store stowtable_store;
typedef struct stowtable_table stowtable_table;
typedef struct stowtable_table_changes stowtable_table_changes;
typedef struct stowtable_table_options stowtable_table_options;
typedef struct stowtable_transaction stowtable_transaction;
typedef struct stowtable_view stowtable_view;
typedef struct stowtable_write_options stowtable_write_options;

/* ---- Errors ---- */

/* The numbers are abseil's and gRPC's. types.h gives the meanings. */
enum {
  STOWTABLE_OK = 0,
  STOWTABLE_CANCELLED = 1,
  STOWTABLE_UNKNOWN = 2,
  STOWTABLE_INVALID_ARGUMENT = 3,
  STOWTABLE_DEADLINE_EXCEEDED = 4,
  STOWTABLE_NOT_FOUND = 5,
  STOWTABLE_ALREADY_EXISTS = 6,
  STOWTABLE_RESOURCE_EXHAUSTED = 8,
  STOWTABLE_FAILED_PRECONDITION = 9,
  STOWTABLE_UNIMPLEMENTED = 12,
  STOWTABLE_INTERNAL = 13, /* a defect in the library */
  STOWTABLE_UNAVAILABLE = 14,
  STOWTABLE_DATA_LOSS = 15
};

/* STOWTABLE_OK and "" for NULL. The message lasts as long as the error. */
int stowtable_error_code(const stowtable_error* error);
const char* stowtable_error_message(const stowtable_error* error);
void stowtable_error_free(stowtable_error* error);
/* An error of the caller's own, for a stowtable_edit to return. Never NULL: a
 * code outside 1 to 16, or no message, gives an INVALID_ARGUMENT. */
stowtable_error* stowtable_error_new(int code, const char* message);

/* ---- Keys and values ---- */

/* Dtypes. A bool is a byte of 0 or 1, and a string is a stowtable_string. */
enum {
  STOWTABLE_BOOL = 1,
  STOWTABLE_INT8 = 2,
  STOWTABLE_INT16 = 3,
  STOWTABLE_INT32 = 4,
  STOWTABLE_INT64 = 5,
  STOWTABLE_UINT8 = 6,
  STOWTABLE_UINT16 = 7,
  STOWTABLE_UINT32 = 8,
  STOWTABLE_UINT64 = 9,
  STOWTABLE_FLOAT16 = 10,
  STOWTABLE_BFLOAT16 = 11,
  STOWTABLE_FLOAT32 = 12,
  STOWTABLE_FLOAT64 = 13,
  STOWTABLE_COMPLEX64 = 14,
  STOWTABLE_COMPLEX128 = 15,
  STOWTABLE_STRING = 16
};

/* Any bytes, with no terminator. `data` may be NULL if `size` is 0. */
typedef struct stowtable_string {
  const char* data;
  size_t size;
} stowtable_string;

/* The bytes of a C string. */
stowtable_string stowtable_str(const char* text);

/* `size` elements to read, flat and row-major. */
typedef struct stowtable_elements {
  int dtype;
  const void* data;
  size_t size;
} stowtable_elements;

/* Room for `size` results. For strings, `buffer` receives the bytes, which last
 * until it is next used or freed. For other dtypes it may be NULL. */
typedef struct stowtable_results {
  int dtype;
  void* data;
  size_t size;
  stowtable_buffer* buffer;
} stowtable_results;

stowtable_error* stowtable_buffer_new(stowtable_buffer** buffer);
void stowtable_buffer_free(stowtable_buffer* buffer);

/* ---- Reports: figures and descriptions, as named fields ----
 * docs/c.md lists the fields of each report, and later releases may add more.
 * A report never changes. Its names, strings and items last as long as it does.
 * Reading a field that it lacks is NOT_FOUND, and one of another kind is
 * INVALID_ARGUMENT. */

enum {
  STOWTABLE_FIELD_INTEGER = 0, /* also 0 or 1 for a truth, and enumerations */
  STOWTABLE_FIELD_REAL = 1,    /* durations in seconds, times since 1970 UTC */
  STOWTABLE_FIELD_STRING = 2,
  STOWTABLE_FIELD_LIST = 3 /* of reports */
};

stowtable_error* stowtable_report_integer(const stowtable_report* report,
                                          const char* name, int64_t* value);
/* Reads integers too. */
stowtable_error* stowtable_report_real(const stowtable_report* report,
                                       const char* name, double* value);
stowtable_error* stowtable_report_string(const stowtable_report* report,
                                         const char* name,
                                         stowtable_string* value);
stowtable_error* stowtable_report_list_size(const stowtable_report* report,
                                            const char* name, size_t* size);
/* The item belongs to `report`, and is not freed. */
stowtable_error* stowtable_report_item(const stowtable_report* report,
                                       const char* name, size_t index,
                                       const stowtable_report** item);
/* The bound below which `share` of the calls lie, from 0 to 1, in a histogram
 * such as "find_latency". 0 if there were none. */
stowtable_error* stowtable_report_quantile(const stowtable_report* report,
                                           const char* histogram, double share,
                                           double* seconds);
/* The name of each field in turn, and NULL past the last. `kind` may be NULL.
 */
const char* stowtable_report_field(const stowtable_report* report, size_t index,
                                   int* kind);
void stowtable_report_free(stowtable_report* report);

/* ---- Callbacks ----
 * Each is given the `context` that came with it, which may be NULL. It must not
 * be left by longjmp, nor free a handle that its call was given. */

/* Called now and then during long work, on the thread of the call and only
 * until that returns, with rows or bytes done and expected (0 if unknown). It
 * returns nonzero to go on, or 0 to end the call with CANCELLED. It must not
 * write to the store or close it. NULL, wherever one is taken, means none. */
typedef int (*stowtable_progress)(void* context, int64_t done, int64_t total);

/* An event's "kind". Later releases may add more. */
enum {
  STOWTABLE_EVENT_FOLD = 0,
  STOWTABLE_EVENT_MERGE = 1,
  STOWTABLE_EVENT_STALL = 2,
  STOWTABLE_EVENT_SNAPSHOT = 3,
  STOWTABLE_EVENT_MIGRATION = 4,
  STOWTABLE_EVENT_ERROR = 5
};
/* Called on a thread of the library's, one event at a time and in order, so it
 * delays no write and may use the store. `event` lasts until it returns. */
typedef void (*stowtable_on_event)(void* context,
                                   const stowtable_report* event);

/* ---- Options ----
 * options.h describes each. A setter cannot fail: a bad value, or a lack of
 * memory, is reported by the call that is given the options. Durations are in
 * seconds, and may be INFINITY. */

enum {
  STOWTABLE_CREATE_IF_MISSING = 0,
  STOWTABLE_MUST_EXIST = 1,
  STOWTABLE_MUST_BE_NEW = 2
};
enum { STOWTABLE_POWER_LOSS = 0, STOWTABLE_PROCESS_CRASH = 1 };

stowtable_error* stowtable_options_new(stowtable_options** options);
void stowtable_options_free(stowtable_options* options);
void stowtable_options_set_mode(stowtable_options* options, int mode);
void stowtable_options_set_durability(stowtable_options* options,
                                      int durability);
void stowtable_options_set_memory_budget(stowtable_options* options,
                                         uint64_t bytes);
void stowtable_options_set_max_journal_bytes(stowtable_options* options,
                                             uint64_t bytes);
/* Automatic snapshots. */
void stowtable_options_set_snapshot_thresholds(stowtable_options* options,
                                               double interval_seconds,
                                               uint64_t changed_bytes);
void stowtable_options_set_snapshot_folder(stowtable_options* options,
                                           const char* folder);
void stowtable_options_set_snapshot_chains(stowtable_options* options,
                                           int deltas_per_chain,
                                           int chains_kept);
/* The feed that followers read. With no table added, it has them all. */
void stowtable_options_set_feed_interval(stowtable_options* options,
                                         double seconds);
void stowtable_options_set_feed_folder(stowtable_options* options,
                                       const char* folder);
void stowtable_options_add_feed_table(stowtable_options* options,
                                      stowtable_string container,
                                      stowtable_string shared_name);
/* Calls may begin before stowtable_store_open returns. They end with the
 * stowtable_store_close of the handle that it gave, so `context` must last
 * until that returns, or else through exit. NULL means none. */
void stowtable_options_set_on_event(stowtable_options* options,
                                    stowtable_on_event on_event, void* context);

stowtable_error* stowtable_table_options_new(stowtable_table_options** options);
void stowtable_table_options_free(stowtable_table_options* options);
void stowtable_table_options_set_name(stowtable_table_options* options,
                                      stowtable_string container,
                                      stowtable_string shared_name);
void stowtable_table_options_set_key(stowtable_table_options* options,
                                     int dtype, const int64_t* shape,
                                     size_t rank);
void stowtable_table_options_set_value(stowtable_table_options* options,
                                       int dtype, const int64_t* shape,
                                       size_t rank);
void stowtable_table_options_set_mode(stowtable_table_options* options,
                                      int mode);
void stowtable_table_options_set_initial_num_buckets(
    stowtable_table_options* options, int64_t buckets);
void stowtable_table_options_set_max_load_factor(
    stowtable_table_options* options, float factor);
void stowtable_table_options_set_time_to_live(stowtable_table_options* options,
                                              double seconds);
/* Stored when the table is created. An existing table keeps its own, which
 * stowtable_store_alter_table changes. */
void stowtable_table_options_set_attribute(stowtable_table_options* options,
                                           stowtable_string name,
                                           stowtable_string value);
void stowtable_table_options_set_private(stowtable_table_options* options,
                                         int is_private);

/* For snapshots, backups and restoring. Restoring uses only the tables and the
 * progress. Only a backup uses the chains, and it refuses a base. */
stowtable_error* stowtable_snapshot_options_new(
    stowtable_snapshot_options** options);
void stowtable_snapshot_options_free(stowtable_snapshot_options* options);
void stowtable_snapshot_options_add_table(stowtable_snapshot_options* options,
                                          stowtable_string container,
                                          stowtable_string shared_name);
void stowtable_snapshot_options_set_base(stowtable_snapshot_options* options,
                                         const char* path);
void stowtable_snapshot_options_set_label(stowtable_snapshot_options* options,
                                          stowtable_string label);
void stowtable_snapshot_options_set_chains(stowtable_snapshot_options* options,
                                           int deltas_per_chain,
                                           int chains_kept);
void stowtable_snapshot_options_set_progress(
    stowtable_snapshot_options* options, stowtable_progress progress,
    void* context);

/* For stowtable_table_with_options and stowtable_commit_set_options. */
stowtable_error* stowtable_write_options_new(stowtable_write_options** options);
void stowtable_write_options_free(stowtable_write_options* options);
/* Each write's deadline is this long after it is called. With 0, one that would
 * have to wait for the journal or for expiry is DEADLINE_EXCEEDED at once. */
void stowtable_write_options_set_timeout(stowtable_write_options* options,
                                         double seconds);
/* In place of the store's. */
void stowtable_write_options_set_durability(stowtable_write_options* options,
                                            int durability);

stowtable_error* stowtable_cursor_options_new(
    stowtable_cursor_options** options);
void stowtable_cursor_options_free(stowtable_cursor_options* options);
/* Starts at this one key, or at the next that the table has. */
void stowtable_cursor_options_set_from(stowtable_cursor_options* options,
                                       stowtable_elements key);
void stowtable_cursor_options_set_keys_only(stowtable_cursor_options* options,
                                            int keys_only);
/* Parts count from 0. */
void stowtable_cursor_options_set_part(stowtable_cursor_options* options,
                                       int64_t part, int64_t parts);

/* For renaming and copying tables. */
stowtable_error* stowtable_move_options_new(stowtable_move_options** options);
void stowtable_move_options_free(stowtable_move_options* options);
void stowtable_move_options_set_replace(stowtable_move_options* options,
                                        int replace);
void stowtable_move_options_set_progress(stowtable_move_options* options,
                                         stowtable_progress progress,
                                         void* context);

/* For altering a table. Whatever is not named stays. */
stowtable_error* stowtable_table_changes_new(stowtable_table_changes** changes);
void stowtable_table_changes_free(stowtable_table_changes* changes);
/* INFINITY turns expiry off. */
void stowtable_table_changes_set_time_to_live(stowtable_table_changes* changes,
                                              double seconds);
void stowtable_table_changes_set_attribute(stowtable_table_changes* changes,
                                           stowtable_string name,
                                           stowtable_string value);
void stowtable_table_changes_remove_attribute(stowtable_table_changes* changes,
                                              stowtable_string name);

/* recover.h describes these. */
stowtable_error* stowtable_recover_options_new(
    stowtable_recover_options** options);
void stowtable_recover_options_free(stowtable_recover_options* options);
void stowtable_recover_options_set_dry_run(stowtable_recover_options* options,
                                           int dry_run);
void stowtable_recover_options_set_snapshot_folder(
    stowtable_recover_options* options, const char* folder);
void stowtable_recover_options_set_snapshot_only(
    stowtable_recover_options* options, int snapshot_only);
void stowtable_recover_options_set_progress(stowtable_recover_options* options,
                                            stowtable_progress progress,
                                            void* context);

/* ---- Stores ---- */

/* If this library already has the directory open, by whatever path, the handle
 * shares that store. It is then FAILED_PRECONDITION to ask for a stronger
 * durability than it has (the default is the strongest), or to set a limit,
 * automatic snapshots or the feed differently. `options` may be NULL. */
stowtable_error* stowtable_store_open(const char* path,
                                      const stowtable_options* options,
                                      stowtable_store** store);
/* Syncs, and frees the handle even on an error. The store closes with its last
 * such handle, or at exit; its tables then fail, and must still be freed. */
stowtable_error* stowtable_store_close(stowtable_store* store);
/* Absolute and without links. Lasts as long as the handle. */
const char* stowtable_store_path(const stowtable_store* store);
stowtable_error* stowtable_store_sync(const stowtable_store* store);
stowtable_error* stowtable_store_compact(const stowtable_store* store);
stowtable_error* stowtable_store_compact_with_progress(
    const stowtable_store* store, stowtable_progress progress, void* context);

stowtable_error* stowtable_store_stats(const stowtable_store* store,
                                       stowtable_report** stats);
/* The same figures in Prometheus's text format. `text` lies in `buffer`. */
stowtable_error* stowtable_store_prometheus_text(const stowtable_store* store,
                                                 stowtable_buffer* buffer,
                                                 stowtable_string* text);

/* A recovered table's "source". */
enum {
  STOWTABLE_SOURCE_INTACT = 0,
  STOWTABLE_SOURCE_SALVAGED = 1,
  STOWTABLE_SOURCE_SNAPSHOT = 2,
  STOWTABLE_SOURCE_LOST = 3
};
/* Rebuilds a damaged store, which must not be open. `options` may be NULL. */
stowtable_error* stowtable_recover(const char* path,
                                   const stowtable_recover_options* options,
                                   stowtable_report** report);

stowtable_error* stowtable_store_open_table(
    const stowtable_store* store, const stowtable_table_options* options,
    stowtable_table** table);
stowtable_error* stowtable_store_get_table(const stowtable_store* store,
                                           stowtable_string container,
                                           stowtable_string shared_name,
                                           stowtable_table** table);
stowtable_error* stowtable_store_drop_table(const stowtable_store* store,
                                            stowtable_string container,
                                            stowtable_string shared_name);
stowtable_error* stowtable_store_reset_container(const stowtable_store* store,
                                                 stowtable_string container);
stowtable_error* stowtable_store_list_tables(const stowtable_store* store,
                                             stowtable_listing** listing);

/* These three are synced, and all or nothing. `options` may be NULL. */
stowtable_error* stowtable_store_rename_table(
    const stowtable_store* store, stowtable_string from_container,
    stowtable_string from_name, stowtable_string to_container,
    stowtable_string to_name, const stowtable_move_options* options);
stowtable_error* stowtable_store_copy_table(
    const stowtable_store* store, stowtable_string from_container,
    stowtable_string from_name, stowtable_string to_container,
    stowtable_string to_name, const stowtable_move_options* options);
stowtable_error* stowtable_store_alter_table(
    const stowtable_store* store, stowtable_string container,
    stowtable_string shared_name, const stowtable_table_changes* changes,
    stowtable_progress progress, void* context);

/* Table names, in order. The strings last as long as the listing. */
size_t stowtable_listing_size(const stowtable_listing* listing);
stowtable_string stowtable_listing_container(const stowtable_listing* listing,
                                             size_t index);
stowtable_string stowtable_listing_name(const stowtable_listing* listing,
                                        size_t index);
void stowtable_listing_free(stowtable_listing* listing);

/* ---- Tables ---- */

void stowtable_table_free(stowtable_table* table);

/* Another handle to the table, whose writes all have these options, or the
 * defaults for NULL. It is cheap, and `table` keeps its own. Replacing takes
 * none: it is always synced, and has no deadline. */
stowtable_error* stowtable_table_with_options(
    const stowtable_table* table, const stowtable_write_options* options,
    stowtable_table** other);

/* The definition when the handle was made. Pointers last as long as it does. */
int stowtable_table_key_dtype(const stowtable_table* table);
int stowtable_table_value_dtype(const stowtable_table* table);
const int64_t* stowtable_table_key_shape(const stowtable_table* table,
                                         size_t* rank);
const int64_t* stowtable_table_value_shape(const stowtable_table* table,
                                           size_t* rank);
/* 1 if the table has the attribute, and otherwise 0, leaving `value` alone. */
int stowtable_table_attribute(const stowtable_table* table,
                              stowtable_string name, stowtable_string* value);

/* The present definition, expiry and attributes included. */
stowtable_error* stowtable_table_info(const stowtable_table* table,
                                      stowtable_report** info);
stowtable_error* stowtable_table_stats(const stowtable_table* table,
                                       stowtable_report** stats);
stowtable_error* stowtable_table_size(const stowtable_table* table,
                                      int64_t* rows);
/* 0 for a table that was never written, unlike one that was emptied. */
stowtable_error* stowtable_table_was_written(const stowtable_table* table,
                                             int* written);
/* 0 for the tables of a view of a snapshot. */
stowtable_error* stowtable_table_memory_bytes(const stowtable_table* table,
                                              uint64_t* bytes);
stowtable_error* stowtable_table_wait_until_warm(const stowtable_table* table,
                                                 double timeout_seconds);

/* `default_value` is one element, one value, or one value for each key.
 * `found` has room for a byte for each key, or is NULL. */
stowtable_error* stowtable_table_find(const stowtable_table* table,
                                      stowtable_elements keys,
                                      stowtable_elements default_value,
                                      stowtable_results values, uint8_t* found);
stowtable_error* stowtable_table_find_or_insert(
    const stowtable_table* table, stowtable_elements keys,
    stowtable_elements default_value, stowtable_results values, uint8_t* found);
/* `found` and `ids` have room for one element for each key. */
stowtable_error* stowtable_table_contains(const stowtable_table* table,
                                          stowtable_elements keys,
                                          uint8_t* found);
stowtable_error* stowtable_table_assign_ids(const stowtable_table* table,
                                            stowtable_elements keys,
                                            int64_t* ids);
stowtable_error* stowtable_table_insert(const stowtable_table* table,
                                        stowtable_elements keys,
                                        stowtable_elements values);
stowtable_error* stowtable_table_accumulate(const stowtable_table* table,
                                            stowtable_elements keys,
                                            stowtable_elements deltas);
stowtable_error* stowtable_table_remove(const stowtable_table* table,
                                        stowtable_elements keys);
stowtable_error* stowtable_table_replace(const stowtable_table* table,
                                         stowtable_elements keys,
                                         stowtable_elements values);

/* The rows as they are now, in key order. */
stowtable_error* stowtable_table_export(const stowtable_table* table,
                                        stowtable_cursor** cursor);
/* Some of them, or only their keys. `options` may be NULL. */
stowtable_error* stowtable_table_export_with_options(
    const stowtable_table* table, const stowtable_cursor_options* options,
    stowtable_cursor** cursor);
/* How many rows the table had. The cursor gives them all, unless it starts at a
 * key or covers a part. */
int64_t stowtable_cursor_rows(const stowtable_cursor* cursor);
/* The next rows, which last until the cursor is next used. 0 at the end. */
stowtable_error* stowtable_cursor_next(stowtable_cursor* cursor,
                                       stowtable_elements* keys,
                                       stowtable_elements* values,
                                       size_t* rows);
void stowtable_cursor_free(stowtable_cursor* cursor);

/* ---- Updates: reads and writes of tables, applied as one ---- */

/* Returns NULL to commit what it wrote. Otherwise nothing changes, and its
 * error, from any call or from stowtable_error_new, is the update's. It must
 * not write to the store by other means, or close it. */
typedef stowtable_error* (*stowtable_edit)(void* context,
                                           stowtable_transaction* transaction);
/* Runs `edit` on this thread, with the table's other writers held off. It runs
 * once, unless the update fails before it. */
stowtable_error* stowtable_table_update(const stowtable_table* table,
                                        stowtable_edit edit, void* context);
/* The same for several tables, with a transaction for each, in their order. It
 * has `options`, which may be NULL, and not those of the tables' handles. */
typedef stowtable_error* (*stowtable_edit_tables)(
    void* context, stowtable_transaction* const* transactions);
stowtable_error* stowtable_store_update(const stowtable_store* store,
                                        const stowtable_table* const* tables,
                                        size_t count,
                                        const stowtable_write_options* options,
                                        stowtable_edit_tables edit,
                                        void* context);

/* A transaction lasts until `edit` returns, and is not freed. It finds its own
 * writes, which nobody else sees yet. Arguments are as for a table. */
stowtable_error* stowtable_transaction_find(stowtable_transaction* transaction,
                                            stowtable_elements keys,
                                            stowtable_elements default_value,
                                            stowtable_results values,
                                            uint8_t* found);
stowtable_error* stowtable_transaction_insert(
    stowtable_transaction* transaction, stowtable_elements keys,
    stowtable_elements values);
stowtable_error* stowtable_transaction_remove(
    stowtable_transaction* transaction, stowtable_elements keys);
/* The first of `count` consecutive numbers that the table has never issued. The
 * update is then synced, whatever the durability. */
stowtable_error* stowtable_transaction_take_ids(
    stowtable_transaction* transaction, int64_t count, int64_t* first);

/* ---- Commits: writes to several tables, applied as one ----
 * As with options, errors are reported when the commit is applied. */

stowtable_error* stowtable_commit_new(stowtable_commit** commit);
void stowtable_commit_insert(stowtable_commit* commit,
                             const stowtable_table* table,
                             stowtable_elements keys,
                             stowtable_elements values);
void stowtable_commit_accumulate(stowtable_commit* commit,
                                 const stowtable_table* table,
                                 stowtable_elements keys,
                                 stowtable_elements deltas);
void stowtable_commit_remove(stowtable_commit* commit,
                             const stowtable_table* table,
                             stowtable_elements keys);
/* A commit has these options, and not those of its tables' handles. NULL means
 * the defaults. */
void stowtable_commit_set_options(stowtable_commit* commit,
                                  const stowtable_write_options* options);
stowtable_error* stowtable_store_apply(const stowtable_store* store,
                                       const stowtable_commit* commit);
void stowtable_commit_free(stowtable_commit* commit);

/* ---- Embeddings: see embedding.h. `options` may be NULL throughout. ---- */

enum {
  STOWTABLE_INITIAL_CONSTANT = 0, /* the value, and 0 */
  STOWTABLE_INITIAL_UNIFORM = 1,  /* the low and the high bound */
  STOWTABLE_INITIAL_NORMAL = 2    /* the mean and the deviation */
};
enum { STOWTABLE_POOL_SUM = 0, STOWTABLE_POOL_MEAN = 1 };
enum {
  STOWTABLE_SGD = 0,
  STOWTABLE_ADAGRAD = 1,
  STOWTABLE_ROWWISE_ADAGRAD = 2,
  STOWTABLE_SPARSE_ADAM = 3
};

/* `size` bags. `weights` has one element for each key, or is NULL. */
typedef struct stowtable_bags {
  const int64_t* offsets;
  size_t size;
  int pooling;
  const float* weights;
} stowtable_bags;

/* `size` floats for the keys, or for their bags unless `bags` is NULL. */
typedef struct stowtable_gradient {
  stowtable_elements keys;
  const stowtable_bags* bags;
  const float* values;
  size_t size;
} stowtable_gradient;

stowtable_error* stowtable_embedding_options_new(
    stowtable_embedding_options** options);
void stowtable_embedding_options_free(stowtable_embedding_options* options);
void stowtable_embedding_options_set_initializer(
    stowtable_embedding_options* options, int kind, float first, float second);
void stowtable_embedding_options_set_seed(stowtable_embedding_options* options,
                                          uint64_t seed);

stowtable_error* stowtable_embedding_open(
    const stowtable_store* store, const stowtable_table_options* table,
    const stowtable_embedding_options* options,
    stowtable_embedding** embedding);
stowtable_error* stowtable_embedding_from(const stowtable_table* table,
                                          stowtable_embedding** embedding);
/* A new handle to its table. */
stowtable_error* stowtable_embedding_table(const stowtable_embedding* embedding,
                                           stowtable_table** table);
/* Fills `size` floats: a vector for each key, or unless `bags` is NULL for each
 * bag. */
stowtable_error* stowtable_embedding_lookup(
    const stowtable_embedding* embedding, stowtable_elements keys,
    const stowtable_bags* bags, float* values, size_t size);
void stowtable_embedding_free(stowtable_embedding* embedding);

stowtable_error* stowtable_optimizer_open(const stowtable_store* store,
                                          const stowtable_embedding* embedding,
                                          int kind,
                                          stowtable_optimizer** optimizer);
stowtable_error* stowtable_optimizer_steps(const stowtable_optimizer* optimizer,
                                           int64_t* steps);
void stowtable_optimizer_free(stowtable_optimizer* optimizer);

stowtable_error* stowtable_step_options_new(stowtable_step_options** options);
void stowtable_step_options_free(stowtable_step_options* options);
void stowtable_step_options_set_learning_rate(stowtable_step_options* options,
                                              double rate);
void stowtable_step_options_set_maximize(stowtable_step_options* options,
                                         int maximize);
void stowtable_step_options_set_epsilon(stowtable_step_options* options,
                                        double epsilon);
void stowtable_step_options_set_adagrad(stowtable_step_options* options,
                                        double learning_rate_decay,
                                        double initial_accumulator);
void stowtable_step_options_set_betas(stowtable_step_options* options,
                                      double beta1, double beta2);

/* Adds a step with `count` gradients, which are summed and copied now. */
void stowtable_commit_step(stowtable_commit* commit,
                           const stowtable_optimizer* optimizer,
                           const stowtable_gradient* gradients, size_t count,
                           const stowtable_step_options* options);

/* ---- Loaders: any number of rows, in bounded memory, published as one ---- */

enum {
  STOWTABLE_LOAD_CREATE = 0,
  STOWTABLE_LOAD_REPLACE = 1,
  STOWTABLE_LOAD_MERGE = 2
};
enum {
  STOWTABLE_DUPLICATE_ERROR = 0,
  STOWTABLE_DUPLICATE_FIRST = 1,
  STOWTABLE_DUPLICATE_LAST = 2
};

stowtable_error* stowtable_store_load(const stowtable_store* store,
                                      const stowtable_table_options* table,
                                      int load_mode, int on_duplicate,
                                      stowtable_loader** loader);
stowtable_error* stowtable_loader_add(stowtable_loader* loader,
                                      stowtable_elements keys,
                                      stowtable_elements values);
/* `rows`, unless NULL, receives the number of distinct keys. */
stowtable_error* stowtable_loader_finish(stowtable_loader* loader,
                                         int64_t* rows);
stowtable_error* stowtable_loader_finish_with_progress(
    stowtable_loader* loader, stowtable_progress progress, void* context,
    int64_t* rows);
/* Abandons the load unless it has finished. */
void stowtable_loader_free(stowtable_loader* loader);

/* ---- Snapshots and views. `options` may be NULL throughout. ---- */

stowtable_error* stowtable_store_write_snapshot(
    const stowtable_store* store, const char* path,
    const stowtable_snapshot_options* options);
/* Adds a snapshot or a delta to `folder`, and deletes old chains. `info`,
 * unless NULL, describes the new file. */
stowtable_error* stowtable_store_write_backup(
    const stowtable_store* store, const char* folder,
    const stowtable_snapshot_options* options, stowtable_report** info);
stowtable_error* stowtable_store_restore(
    const stowtable_store* store, const char* snapshot,
    const stowtable_snapshot_options* options);
/* Makes a new store at `path`, and leaves it closed. */
stowtable_error* stowtable_restore_new(
    const char* snapshot, const char* path,
    const stowtable_snapshot_options* options);

/* Every table as it is now. */
stowtable_error* stowtable_store_view(const stowtable_store* store,
                                      stowtable_view** view);
/* A snapshot, a delta, a folder of them, or a store, which any process may
 * be writing. */
stowtable_error* stowtable_view_open(const char* path, stowtable_view** view);
/* A view that keeps itself fresh, of a store with a feed or a folder of
 * snapshots. It has no thread, and survives fork(). */
stowtable_error* stowtable_view_follow(const char* path, stowtable_view** view);
/* How long ago the rows are last known to have been their store's. */
stowtable_error* stowtable_view_age(const stowtable_view* view,
                                    double* seconds);
/* `moved`, unless NULL, receives 1 if a folder had a newer chain, else 0. */
stowtable_error* stowtable_view_refresh(const stowtable_view* view, int* moved);
stowtable_error* stowtable_view_list_tables(const stowtable_view* view,
                                            stowtable_listing** listing);
stowtable_error* stowtable_view_get_table(const stowtable_view* view,
                                          stowtable_string container,
                                          stowtable_string shared_name,
                                          stowtable_table** table);
stowtable_error* stowtable_view_write_snapshot(
    const stowtable_view* view, const char* path,
    const stowtable_snapshot_options* options);
stowtable_error* stowtable_view_write_backup(
    const stowtable_view* view, const char* folder,
    const stowtable_snapshot_options* options, stowtable_report** info);
stowtable_error* stowtable_view_verify(const stowtable_view* view);
stowtable_error* stowtable_view_verify_with_progress(
    const stowtable_view* view, stowtable_progress progress, void* context);
void stowtable_view_free(stowtable_view* view);

/* ---- Shards: see shard.h ---- */

/* `shards` has room for one element for each key of `key_size` elements. */
stowtable_error* stowtable_shard_of(stowtable_elements keys, size_t key_size,
                                    int32_t shard_count, int32_t* shards);

/* ---- TensorFlow's tables: see ops.h ----
 * `sentinels` is a dense table's empty key followed by its deleted key. */

/* Creates or attaches to a named table as TensorFlow's ops do: a dense one
 * unless `sentinels` has no elements. The mode and expiry are not used. */
stowtable_error* stowtable_tensorflow_open_table(
    const stowtable_store* store, const stowtable_table_options* options,
    stowtable_elements sentinels, stowtable_table** table);
/* The two arrays that TensorFlow's dense table imports, a row to a bucket. */
stowtable_error* stowtable_tensorflow_export_buckets(
    const stowtable_store* store, const stowtable_table* table,
    stowtable_elements sentinels, stowtable_rows** buckets);
/* The entries in such arrays. The table only lends its shapes. */
stowtable_error* stowtable_tensorflow_read_buckets(const stowtable_table* table,
                                                   stowtable_elements sentinels,
                                                   stowtable_elements keys,
                                                   stowtable_elements values,
                                                   stowtable_rows** rows);
/* The elements last as long as `rows`. */
stowtable_error* stowtable_rows_get(stowtable_rows* rows,
                                    stowtable_elements* keys,
                                    stowtable_elements* values);
void stowtable_rows_free(stowtable_rows* rows);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif /* STOWTABLE_C_H_ */
