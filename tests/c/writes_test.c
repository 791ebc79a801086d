/* Updates, and the options of a write. */

#include <math.h>

#include "support.h"

static stowtable_error* FindOne(stowtable_transaction* transaction, int64_t key,
                                int64_t* value, uint8_t* found) {
  const stowtable_results out = {STOWTABLE_INT64, value, 1, NULL};
  return stowtable_transaction_find(transaction, INTS(key), INTS(-1), out,
                                    found);
}

/* Moves the value of key 1 to key 2, and stores an id under key 3. */
static stowtable_error* Move(void* table, stowtable_transaction* transaction) {
  int64_t value = 0;
  uint8_t found = 9;
  OK(FindOne(transaction, 1, &value, &found));
  CHECK(value == 10 && found == 1);
  OK(stowtable_transaction_insert(transaction, INTS(2), INTS(value)));
  OK(stowtable_transaction_remove(transaction, INTS(1)));
  OK(FindOne(transaction, 1, &value, &found));
  CHECK(value == -1 && found == 0);
  OK(FindOne(transaction, 2, &value, NULL));
  CHECK(value == 10 && Get(table, 1) == 10 && Get(table, 2) == -1);

  int64_t first = -1;
  int64_t next = -1;
  OK(stowtable_transaction_take_ids(transaction, 5, &first));
  FAILS(stowtable_transaction_take_ids(transaction, 5, NULL), INVALID_ARGUMENT,
        "NULL");
  OK(stowtable_transaction_take_ids(transaction, 1, &next));
  CHECK(first == 11 && next == 16);
  FAILS(stowtable_table_remove(table, INTS(1)), FAILED_PRECONDITION, "Update");
  return stowtable_transaction_insert(transaction, INTS(3), INTS(next));
}

static void AnUpdateSeesItsOwnWrites(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  OK(stowtable_table_insert(table, INTS(1), INTS(10)));
  OK(stowtable_table_update(table, Move, table));
  CHECK(Size(table) == 2 && Get(table, 2) == 10 && Get(table, 3) == 16);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static stowtable_error* Shout(void* buffer,
                              stowtable_transaction* transaction) {
  stowtable_string value = kDefault;
  const stowtable_results out = {STOWTABLE_STRING, &value, 1, buffer};
  OK(stowtable_transaction_insert(transaction, STRINGS({"k", 1}),
                                  STRINGS({"a\0b", 3})));
  OK(stowtable_transaction_find(transaction, STRINGS({"k", 1}),
                                STRINGS({"", 0}), out, NULL));
  return stowtable_transaction_insert(transaction, STRINGS(value),
                                      STRINGS({"!", 1}));
}

static void AnUpdateTakesStrings(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table =
      Make(store, Define("t", STOWTABLE_STRING, STOWTABLE_STRING));
  stowtable_buffer* buffer = NULL;
  uint8_t found = 0;
  OK(stowtable_buffer_new(&buffer));
  OK(stowtable_table_update(table, Shout, buffer));
  OK(stowtable_table_contains(table, STRINGS({"a\0b", 3}), &found));
  CHECK(found == 1 && Size(table) == 2);
  stowtable_buffer_free(buffer);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static stowtable_error* WriteAndReturn(void* error,
                                       stowtable_transaction* transaction) {
  OK(stowtable_transaction_insert(transaction, INTS(1), INTS(10)));
  return error;
}

static stowtable_error* WriteBadly(void* unused,
                                   stowtable_transaction* transaction) {
  OK(WriteAndReturn(unused, transaction));
  FAILS(stowtable_transaction_remove(NULL, INTS(1)), INVALID_ARGUMENT, "NULL");
  return stowtable_transaction_remove(transaction, STRINGS({"a", 1}));
}

static void AFailedUpdateChangesNothing(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  FAILS(stowtable_table_update(
            table, WriteAndReturn,
            stowtable_error_new(STOWTABLE_NOT_FOUND, "no such account")),
        NOT_FOUND, "no such account");
  FAILS(stowtable_table_update(table, WriteAndReturn,
                               stowtable_error_new(STOWTABLE_OK, "")),
        INVALID_ARGUMENT, "0 is not the code");
  FAILS(stowtable_error_new(17, ""), INVALID_ARGUMENT, "17");
  FAILS(stowtable_error_new(STOWTABLE_CANCELLED, NULL), INVALID_ARGUMENT,
        "NULL");
  FAILS(stowtable_table_update(table, WriteBadly, NULL), INVALID_ARGUMENT,
        "int64");
  FAILS(stowtable_table_update(table, NULL, NULL), INVALID_ARGUMENT, "NULL");
  CHECK(Size(table) == 0);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

enum {
  kInsert,
  kAccumulate,
  kFindOrInsert,
  kUpdate,
  kCommit,
  kRemove,
  kAssignIds,
  kKinds
};

static stowtable_error* InsertKey(void* key,
                                  stowtable_transaction* transaction) {
  return stowtable_transaction_insert(transaction, INTS(*(int64_t*)key),
                                      INTS(1));
}

/* Adds `key` to the table, or for kRemove takes it out. */
static stowtable_error* Write(int kind, const stowtable_store* store,
                              const stowtable_table* plain,
                              const stowtable_write_options* options,
                              int64_t key) {
  stowtable_table* table = NULL;
  stowtable_commit* commit = NULL;
  stowtable_error* error = NULL;
  int64_t value = 0;
  const stowtable_results out = {STOWTABLE_INT64, &value, 1, NULL};
  OK(stowtable_table_with_options(plain, options, &table));
  switch (kind) {
    case kInsert:
      error = stowtable_table_insert(table, INTS(key), INTS(1));
      break;
    case kAccumulate:
      error = stowtable_table_accumulate(table, INTS(key), INTS(1));
      break;
    case kFindOrInsert:
      error =
          stowtable_table_find_or_insert(table, INTS(key), INTS(1), out, NULL);
      break;
    case kUpdate:
      error = stowtable_table_update(table, InsertKey, &key);
      break;
    case kCommit:
      OK(stowtable_commit_new(&commit));
      stowtable_commit_insert(commit, plain, INTS(key), INTS(1));
      stowtable_commit_set_options(commit, options);
      error = stowtable_store_apply(store, commit);
      break;
    case kRemove:
      error = stowtable_table_remove(table, INTS(key));
      break;
    default:
      error = stowtable_table_assign_ids(table, INTS(key), &value);
  }
  stowtable_commit_free(commit);
  stowtable_table_free(table);
  return error;
}

/* Whether each of many writes was synced. The background syncs too, but only
 * about once a second. */
static int Syncs(int kind, int in_store, int in_write) {
  enum { kWrites = 20 };
  stowtable_options* options = NewOptions();
  stowtable_options_set_durability(options, in_store);
  stowtable_store* store = OpenWith("store", options);
  stowtable_table* table = IntTable(store, "t");
  OK(stowtable_table_replace(table, Range(kind == kRemove ? kWrites : 0),
                             Range(kind == kRemove ? kWrites : 0)));
  stowtable_write_options* write = NULL;
  OK(stowtable_write_options_new(&write));
  stowtable_write_options_set_durability(write, in_write);

  const int64_t before = Figure(store, "syncs");
  for (int key = 0; key < kWrites; ++key)
    OK(Write(kind, store, table, write, key));
  const int64_t syncs = Figure(store, "syncs") - before;
  CHECK(Size(table) == (kind == kRemove ? 0 : kWrites));
  stowtable_write_options_free(write);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
  return syncs >= kWrites;
}

static void EveryWriteChoosesItsDurability(void) {
  for (int kind = 0; kind < kKinds; ++kind) {
    CHECK(Syncs(kind, STOWTABLE_PROCESS_CRASH, STOWTABLE_POWER_LOSS));
    CHECK(Syncs(kind, STOWTABLE_POWER_LOSS, STOWTABLE_PROCESS_CRASH) ==
          (kind == kAssignIds));
  }
}

static void EveryWriteHasADeadline(void) {
  stowtable_options* options = NewOptions();
  stowtable_options_set_durability(options, STOWTABLE_PROCESS_CRASH);
  stowtable_options_set_max_journal_bytes(options, 64 << 10);
  stowtable_store* store = OpenWith("store", options);
  stowtable_table* table = IntTable(store, "t");
  stowtable_write_options* impatient = NULL;
  OK(stowtable_write_options_new(&impatient));
  stowtable_write_options_set_timeout(impatient, 0);

  int64_t fresh = -1;
  for (int kind = 0; kind < kKinds; ++kind) {
    stowtable_error* error = NULL;
    int64_t key = 0;
    /* The insert overfills the journal, but a fold may be quick to empty it. */
    for (int tries = 0; error == NULL && tries < 1000; ++tries) {
      OK(stowtable_table_insert(table, Range(10000), Range(10000)));
      key = kind == kRemove ? 5 : --fresh;
      error = Write(kind, store, table, impatient, key);
    }
    FAILS(error, DEADLINE_EXCEEDED, "nothing was written");
    CHECK(Get(table, key) == (kind == kRemove ? 5 : -1));
  }

  /* A timeout counts from each call, so one that is long is not met. */
  stowtable_write_options_set_timeout(impatient, 300);
  OK(stowtable_table_insert(table, Range(10000), Range(10000)));
  OK(Write(kInsert, store, table, impatient, --fresh));
  CHECK(Get(table, fresh) == 1 && Figure(store, "stalls") > 0);
  stowtable_write_options_free(impatient);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void BadWriteOptionsAreRefused(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_table* other = table;
  stowtable_write_options* options = NULL;
  stowtable_commit* commit = NULL;
  OK(stowtable_write_options_new(&options));
  stowtable_write_options_set_timeout(options, NAN);
  FAILS(stowtable_table_with_options(table, options, &other), INVALID_ARGUMENT,
        "NaN");
  CHECK(other == NULL);
  stowtable_write_options_free(options);

  OK(stowtable_write_options_new(&options));
  stowtable_write_options_set_durability(options, 2);
  OK(stowtable_commit_new(&commit));
  stowtable_commit_insert(commit, table, INTS(1), INTS(1));
  stowtable_commit_set_options(commit, options);
  stowtable_write_options_free(options);
  FAILS(stowtable_store_apply(store, commit), INVALID_ARGUMENT, "durability 2");
  CHECK(Size(table) == 0);
  OK(Write(kCommit, store, table, NULL, 1));
  CHECK(Size(table) == 1);
  stowtable_commit_free(commit);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

int main(void) {
  const Test tests[] = {
      AnUpdateSeesItsOwnWrites,    AnUpdateTakesStrings,
      AFailedUpdateChangesNothing, EveryWriteChoosesItsDurability,
      EveryWriteHasADeadline,      BadWriteOptionsAreRefused};
  RUN(tests);
  return 0;
}
