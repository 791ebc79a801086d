/* The C interface: libstowtable_c, and the only binary interface promised.
 * Within one STOWTABLE_ABI_MAJOR functions are only added, and the three plain
 * structs below never change.
 *
 * Each call does what its C++ namesake does; store.h, any_table.h and view.h
 * state durability and errors. In addition:
 *
 * - A call that can fail returns NULL or an error, which the caller frees. No
 *   exception leaves the library.
 * - A handle is given through the last parameter, and is NULL after an error.
 *   Handles may be freed in any order, and freeing NULL does nothing.
 * - Stores, tables and views are safe to use from any threads at once. Any
 *   other handle belongs to one thread at a time, unless it is only read.
 * - No pointer argument is kept after the call, and none may be NULL unless a
 *   comment says so. Calls that can fail check for that. */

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
#define STOWTABLE_ABI_MINOR 0
int stowtable_abi_minor(void);
/* The release, such as "0.1.0". */
const char* stowtable_version(void);

typedef struct stowtable_buffer stowtable_buffer;
typedef struct stowtable_commit stowtable_commit;
typedef struct stowtable_cursor stowtable_cursor;
typedef struct stowtable_error stowtable_error;
typedef struct stowtable_listing stowtable_listing;
typedef struct stowtable_loader stowtable_loader;
typedef struct stowtable_options stowtable_options;
typedef struct stowtable_rows stowtable_rows;
typedef struct stowtable_snapshot_options stowtable_snapshot_options;
typedef struct stowtable_store stowtable_store;
typedef struct stowtable_table stowtable_table;
typedef struct stowtable_table_options stowtable_table_options;
typedef struct stowtable_view stowtable_view;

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
/* Stored when the table is created; an existing table keeps its own. */
void stowtable_table_options_set_attribute(stowtable_table_options* options,
                                           stowtable_string name,
                                           stowtable_string value);
void stowtable_table_options_set_private(stowtable_table_options* options,
                                         int is_private);

/* For writing and restoring snapshots. Restoring uses only the tables. */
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

/* ---- Stores ---- */

/* If this library already has the directory open, by whatever path, the handle
 * shares that store. It is then FAILED_PRECONDITION to ask for a stronger
 * durability than it has (the default is the strongest), or to set a limit or
 * automatic snapshots differently. `options` may be NULL. */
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

/* Table names, in order. The strings last as long as the listing. */
size_t stowtable_listing_size(const stowtable_listing* listing);
stowtable_string stowtable_listing_container(const stowtable_listing* listing,
                                             size_t index);
stowtable_string stowtable_listing_name(const stowtable_listing* listing,
                                        size_t index);
void stowtable_listing_free(stowtable_listing* listing);

/* ---- Tables ---- */

void stowtable_table_free(stowtable_table* table);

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
/* How many rows the cursor gives in all. */
int64_t stowtable_cursor_rows(const stowtable_cursor* cursor);
/* The next rows, which last until the cursor is next used. 0 at the end. */
stowtable_error* stowtable_cursor_next(stowtable_cursor* cursor,
                                       stowtable_elements* keys,
                                       stowtable_elements* values,
                                       size_t* rows);
void stowtable_cursor_free(stowtable_cursor* cursor);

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
stowtable_error* stowtable_store_apply(const stowtable_store* store,
                                       const stowtable_commit* commit);
void stowtable_commit_free(stowtable_commit* commit);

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
/* Abandons the load unless it has finished. */
void stowtable_loader_free(stowtable_loader* loader);

/* ---- Snapshots and views. `options` may be NULL throughout. ---- */

stowtable_error* stowtable_store_write_snapshot(
    const stowtable_store* store, const char* path,
    const stowtable_snapshot_options* options);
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
/* A snapshot, a delta, a folder of them, or a store that no other process is
 * writing. A view of a store that is open here fails once that closes. */
stowtable_error* stowtable_view_open(const char* path, stowtable_view** view);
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
stowtable_error* stowtable_view_verify(const stowtable_view* view);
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
