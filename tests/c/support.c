#define _XOPEN_SOURCE 700 /* NOLINT */

#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void Check(const char* file, int line, int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
  exit(1);
}

void Expect(const char* file, int line, stowtable_error* error, int code,
            const char* text) {
  const char* message = stowtable_error_message(error);
  Check(file, line,
        stowtable_error_code(error) == code && strstr(message, text) != NULL,
        error == NULL ? "no error" : message);
  stowtable_error_free(error);
}

int Pause(int* pauses) {
  const struct timespec millisecond = {0, 1000000};
  nanosleep(&millisecond, NULL);
  return ++*pauses < 60000;
}

const stowtable_string kDefault = {NULL, 0};

int Equal(stowtable_string text, const char* bytes, size_t size) {
  return text.size == size && memcmp(text.data, bytes, size) == 0;
}

int Exists(const char* path) { return access(path, F_OK) == 0; }

stowtable_store* Open(const char* path) { return OpenWith(path, NULL); }

stowtable_options* NewOptions(void) {
  stowtable_options* options = NULL;
  OK(stowtable_options_new(&options));
  return options;
}

stowtable_store* OpenWith(const char* path, stowtable_options* options) {
  stowtable_store* store = NULL;
  OK(stowtable_store_open(path, options, &store));
  stowtable_options_free(options);
  return store;
}

stowtable_table_options* Define(const char* name, int key, int value) {
  stowtable_table_options* options = NULL;
  OK(stowtable_table_options_new(&options));
  stowtable_table_options_set_name(options, kDefault, stowtable_str(name));
  stowtable_table_options_set_key(options, key, NULL, 0);
  stowtable_table_options_set_value(options, value, NULL, 0);
  return options;
}

stowtable_table* Make(stowtable_store* store,
                      stowtable_table_options* options) {
  stowtable_table* table = NULL;
  OK(stowtable_store_open_table(store, options, &table));
  stowtable_table_options_free(options);
  return table;
}

stowtable_table* IntTable(stowtable_store* store, const char* name) {
  return Make(store, Define(name, STOWTABLE_INT64, STOWTABLE_INT64));
}

stowtable_elements Range(size_t count) {
  static int64_t numbers[10000];
  CHECK(count <= COUNT(numbers));
  for (size_t i = 0; i < count; ++i) numbers[i] = (int64_t)i;
  return (stowtable_elements){STOWTABLE_INT64, numbers, count};
}

int64_t Get(const stowtable_table* table, int64_t key) {
  int64_t value = 0;
  const stowtable_results out = {STOWTABLE_INT64, &value, 1, NULL};
  OK(stowtable_table_find(table, INTS(key), INTS(-1), out, NULL));
  return value;
}

int64_t Size(const stowtable_table* table) {
  int64_t rows = -1;
  OK(stowtable_table_size(table, &rows));
  return rows;
}

int64_t Integer(const stowtable_report* report, const char* name) {
  int64_t value = -1;
  OK(stowtable_report_integer(report, name, &value));
  return value;
}

double Real(const stowtable_report* report, const char* name) {
  double value = -1;
  OK(stowtable_report_real(report, name, &value));
  return value;
}

int TextIs(const stowtable_report* report, const char* name, const char* text) {
  stowtable_string value = kDefault;
  OK(stowtable_report_string(report, name, &value));
  return Equal(value, text, strlen(text));
}

int TextHas(const stowtable_report* report, const char* name,
            const char* part) {
  stowtable_string value = kDefault;
  OK(stowtable_report_string(report, name, &value));
  char* text = strndup(value.data, value.size);
  const int has = strstr(text, part) != NULL;
  free(text);
  return has;
}

size_t ListSize(const stowtable_report* report, const char* name) {
  size_t size = 0;
  OK(stowtable_report_list_size(report, name, &size));
  return size;
}

const stowtable_report* Item(const stowtable_report* report, const char* name,
                             size_t index) {
  const stowtable_report* item = NULL;
  OK(stowtable_report_item(report, name, index, &item));
  return item;
}

int64_t Figure(const stowtable_store* store, const char* name) {
  stowtable_report* stats = NULL;
  OK(stowtable_store_stats(store, &stats));
  const int64_t value = Integer(stats, name);
  stowtable_report_free(stats);
  return value;
}

static int RemoveEntry(const char* path, const struct stat* facts, int kind,
                       struct FTW* place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

void Run(const Test* tests, size_t count) {
  const char* parent = getenv("TEST_TMPDIR");
  CHECK(chdir(parent == NULL ? "/tmp" : parent) == 0);
  for (size_t i = 0; i < count; ++i) {
    char folder[] = "stowtable-c-XXXXXX";
    CHECK(mkdtemp(folder) != NULL && chdir(folder) == 0);
    tests[i]();
    CHECK(chdir("..") == 0);
    CHECK(nftw(folder, RemoveEntry, 16, FTW_DEPTH | FTW_PHYS) == 0);
  }
}
