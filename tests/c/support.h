/* What the tests in C share. Each test runs in a new directory, and frees all
 * that it makes, so that LeakSanitizer checks the library. */

#pragma once

#include "stowtable/c.h"

void Check(const char* file, int line, int holds, const char* what);
/* Frees the error. */
void Expect(const char* file, int line, stowtable_error* error, int code,
            const char* text);

#define CHECK(condition) Check(__FILE__, __LINE__, condition, #condition)
#define OK(call) Expect(__FILE__, __LINE__, call, STOWTABLE_OK, "")
#define FAILS(call, code, text) \
  Expect(__FILE__, __LINE__, call, STOWTABLE_##code, text)

/* Sleeps a millisecond. 0 once it has been called for about a minute. */
int Pause(int* pauses);
#define EVENTUALLY(condition)                              \
  for (int pauses = 0; !(condition);) {                    \
    Check(__FILE__, __LINE__, Pause(&pauses), #condition); \
  }

#define ELEMENTS(dtype, type, ...)                   \
  (stowtable_elements) {                             \
    dtype, (const type[]){__VA_ARGS__},              \
        sizeof((type[]){__VA_ARGS__}) / sizeof(type) \
  }
#define INTS(...) ELEMENTS(STOWTABLE_INT64, int64_t, __VA_ARGS__)
#define STRINGS(...) ELEMENTS(STOWTABLE_STRING, stowtable_string, __VA_ARGS__)
/* The two arguments that name a table in the default container. */
#define NAME(name) kDefault, stowtable_str(name)
#define COUNT(array) (sizeof(array) / sizeof *(array))

extern const stowtable_string kDefault;

int Equal(stowtable_string text, const char* bytes, size_t size);
int Exists(const char* path);

stowtable_store* Open(const char* path);
stowtable_options* NewOptions(void);
/* Frees the options. */
stowtable_store* OpenWith(const char* path, stowtable_options* options);
stowtable_table_options* Define(const char* name, int key, int value);
/* Frees the options. */
stowtable_table* Make(stowtable_store* store, stowtable_table_options* options);
stowtable_table* IntTable(stowtable_store* store, const char* name);
/* The numbers from 0 up, and at most 10,000. */
stowtable_elements Range(size_t count);

/* -1 if absent. */
int64_t Get(const stowtable_table* table, int64_t key);
int64_t Size(const stowtable_table* table);

/* The fields of a report. */
int64_t Integer(const stowtable_report* report, const char* name);
double Real(const stowtable_report* report, const char* name);
int TextIs(const stowtable_report* report, const char* name, const char* text);
int TextHas(const stowtable_report* report, const char* name, const char* part);
size_t ListSize(const stowtable_report* report, const char* name);
const stowtable_report* Item(const stowtable_report* report, const char* name,
                             size_t index);
/* One of the store's stats. */
int64_t Figure(const stowtable_store* store, const char* name);

typedef void (*Test)(void);
void Run(const Test* tests, size_t count);
#define RUN(tests) Run(tests, COUNT(tests))
