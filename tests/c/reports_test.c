/* Reports, and the stats that they carry. */

#define _XOPEN_SOURCE 700 /* NOLINT */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

/* Whether the report has each of these fields, given as "name:kind ". */
static int HasFields(const stowtable_report* report, const char* expected) {
  size_t matched = 0;
  int kind = -1;
  const char* name = NULL;
  for (size_t i = 0; (name = stowtable_report_field(report, i, &kind)) != NULL;
       ++i) {
    char word[100];
    snprintf(word, sizeof word, " %s:%c ", name, "irsl"[kind]);
    if (strstr(expected, word) != NULL) matched += strlen(word) - 1;
  }
  return matched + 1 == strlen(expected);
}

static const char kTableStats[] =
    " container:s shared_name:s is_sparse_map:i rows:i resident_rows:i"
    " buckets:i memory_bytes:i disk_bytes:i journal_bytes:i hits:i misses:i"
    " evictions:i folds:i warm:i expiry_lag:r write_misses:i"
    " write_miss_time:r ";
static const char kStoreStats[] =
    " tables:l memory_bytes:i disk_bytes:i journal_bytes:i syncs:i stalls:i"
    " stall_time:r last_snapshot_age:r write_error.code:i"
    " write_error.message:s background_error.code:i background_error.message:s"
    " find_latency.count:i find_latency.sum:r find_latency.buckets:l"
    " write_latency.count:i write_latency.sum:r write_latency.buckets:l"
    " sync_latency.count:i sync_latency.sum:r sync_latency.buckets:l"
    " feed_lag:r feed_bytes_written:i ";

static void StatsCountWhatHappened(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_report* stats = NULL;
  uint8_t found[30];
  OK(stowtable_table_wait_until_warm(table, INFINITY));
  OK(stowtable_table_insert(table, Range(100), Range(100)));
  OK(stowtable_table_contains(table, Range(30), found));
  OK(stowtable_store_compact(store));

  OK(stowtable_table_stats(table, &stats));
  CHECK(HasFields(stats, kTableStats));
  CHECK(TextIs(stats, "container", "localhost") &&
        TextIs(stats, "shared_name", "t"));
  CHECK(Integer(stats, "rows") == 100 &&
        Integer(stats, "resident_rows") == 100);
  CHECK(Integer(stats, "hits") == 30 && Integer(stats, "misses") == 0);
  CHECK(Integer(stats, "buckets") > 100 && Integer(stats, "warm") == 1);
  CHECK(Integer(stats, "folds") == 1 && Integer(stats, "journal_bytes") == 0);
  CHECK(Integer(stats, "memory_bytes") > 0 && Integer(stats, "disk_bytes") > 0);
  stowtable_report_free(stats);

  OK(stowtable_table_insert(table, INTS(-1), INTS(1)));
  OK(stowtable_store_stats(store, &stats));
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
  /* A report outlasts its store. */
  CHECK(HasFields(stats, kStoreStats) && ListSize(stats, "tables") == 1);
  CHECK(HasFields(Item(stats, "tables", 0), kTableStats));
  CHECK(Integer(Item(stats, "tables", 0), "rows") == 101);
  CHECK(Integer(stats, "syncs") >= 2 && Integer(stats, "stalls") == 0);
  CHECK(Real(stats, "last_snapshot_age") == INFINITY);
  CHECK(Integer(stats, "write_error.code") == STOWTABLE_OK &&
        TextIs(stats, "write_error.message", ""));
  stowtable_report_free(stats);
}

static void HistogramsAddUp(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_report* stats = NULL;
  for (int key = 0; key < 7; ++key)
    OK(stowtable_table_insert(table, INTS(key), INTS(1)));
  for (int key = 0; key < 3; ++key) CHECK(Get(table, key) == 1);
  OK(stowtable_store_stats(store, &stats));
  CHECK(Integer(stats, "write_latency.count") == 7 &&
        Real(stats, "write_latency.sum") > 0);
  CHECK(Integer(stats, "find_latency.count") == 3 &&
        Integer(stats, "sync_latency.count") >= 7);

  int64_t calls = 0;
  double bound = 0;
  double slowest = 0;
  for (size_t i = 0; i < ListSize(stats, "write_latency.buckets"); ++i) {
    const stowtable_report* bucket = Item(stats, "write_latency.buckets", i);
    CHECK(Real(bucket, "upper_bound") > bound);
    bound = Real(bucket, "upper_bound");
    calls += Integer(bucket, "count");
    if (Integer(bucket, "count") > 0) slowest = bound;
  }
  double seconds = 0;
  OK(stowtable_report_quantile(stats, "write_latency", 1, &seconds));
  CHECK(calls == 7 && bound == INFINITY && seconds == slowest);
  FAILS(stowtable_report_quantile(stats, "write_latency", 99, &seconds),
        INVALID_ARGUMENT, "99");
  FAILS(stowtable_report_quantile(stats, "write_latency", NAN, &seconds),
        INVALID_ARGUMENT, "nan");
  FAILS(stowtable_report_quantile(stats, "syncs", 0.5, &seconds), NOT_FOUND,
        "histogram");
  stowtable_report_free(stats);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void ABackgroundErrorShows(void) {
  stowtable_options* options = NewOptions();
  stowtable_options_set_snapshot_thresholds(options, 0.01, 0);
  stowtable_options_set_snapshot_folder(options, "saved");
  stowtable_store* store = OpenWith("store", options);
  /* A file takes the place of the folder. */
  FILE* file = NULL;
  for (int i = 0; file == NULL; ++i) {
    char aside[32];
    snprintf(aside, sizeof aside, "aside-%d", i);
    rename("saved", aside);
    file = fopen("saved", "w");
  }
  fclose(file);
  stowtable_table* table = IntTable(store, "t");
  OK(stowtable_table_insert(table, INTS(1), INTS(1)));
  EVENTUALLY(Figure(store, "background_error.code") != STOWTABLE_OK);

  stowtable_report* stats = NULL;
  OK(stowtable_store_stats(store, &stats));
  CHECK(TextHas(stats, "background_error.message", "saved"));
  CHECK(Integer(stats, "write_error.code") == STOWTABLE_OK);
  stowtable_report_free(stats);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void PrometheusTextHasTheFigures(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_buffer* buffer = NULL;
  stowtable_string text = kDefault;
  OK(stowtable_table_insert(table, Range(42), Range(42)));
  FAILS(stowtable_store_prometheus_text(store, NULL, &text), INVALID_ARGUMENT,
        "NULL");
  OK(stowtable_buffer_new(&buffer));
  OK(stowtable_store_prometheus_text(store, buffer, &text));
  char* lines = strndup(text.data, text.size);
  CHECK(
      strstr(
          lines,
          "\nstowtable_table_rows{container=\"localhost\",table=\"t\"} 42\n") !=
      NULL);
  CHECK(strstr(lines, "le=\"+Inf\"") != NULL && lines[text.size - 1] == '\n');
  free(lines);
  stowtable_buffer_free(buffer);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void AFieldIsReadByNameAndKind(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  stowtable_report* stats = NULL;
  OK(stowtable_table_insert(table, INTS(1, 2), INTS(1, 2)));
  OK(stowtable_store_stats(store, &stats));
  const stowtable_report* item = Item(stats, "tables", 0);
  int64_t integer = 7;
  double real = 0;
  size_t size = 0;
  stowtable_string text = kDefault;
  CHECK(Real(item, "rows") == 2);
  FAILS(stowtable_report_integer(stats, "sinks", &integer), NOT_FOUND, "sinks");
  FAILS(stowtable_report_integer(stats, "stall_time", &integer),
        INVALID_ARGUMENT, "is a real, not an integer");
  FAILS(stowtable_report_real(stats, "tables", &real), INVALID_ARGUMENT,
        "a list");
  FAILS(stowtable_report_string(stats, "syncs", &text), INVALID_ARGUMENT,
        "a string");
  FAILS(stowtable_report_list_size(stats, "syncs", &size), INVALID_ARGUMENT,
        "a list");
  FAILS(stowtable_report_item(stats, "tables", 1, &item), INVALID_ARGUMENT,
        "no item 1");
  FAILS(stowtable_report_integer(NULL, "syncs", &integer), INVALID_ARGUMENT,
        "NULL");
  FAILS(stowtable_report_integer(stats, NULL, &integer), INVALID_ARGUMENT,
        "NULL");
  FAILS(stowtable_report_integer(stats, "syncs", NULL), INVALID_ARGUMENT,
        "NULL");
  CHECK(integer == 7 && item == NULL);
  CHECK(stowtable_report_field(stats, 0, NULL) != NULL &&
        stowtable_report_field(stats, SIZE_MAX, NULL) == NULL);
  stowtable_report_free(stats);
  stowtable_report_free(NULL);

  OK(stowtable_store_close(store));
  FAILS(stowtable_table_info(table, &stats), FAILED_PRECONDITION, "closed");
  CHECK(stats == NULL);
  stowtable_table_free(table);
}

int main(void) {
  const Test tests[] = {StatsCountWhatHappened, HistogramsAddUp,
                        ABackgroundErrorShows, PrometheusTextHasTheFigures,
                        AFieldIsReadByNameAndKind};
  RUN(tests);
  return 0;
}
