/* Embeddings from C. Each run finds what the runs before it added.
 *
 *   example_c STORE */

#include <stdio.h>
#include <stdlib.h>
#include <stowtable/c.h>

static void Check(stowtable_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", stowtable_error_message(error));
  stowtable_error_free(error);
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s STORE\n", argv[0]);
    return 2;
  }
  stowtable_store* store;
  Check(stowtable_store_open(argv[1], NULL, &store));

  const int64_t shape[] = {2};
  stowtable_table_options* options;
  stowtable_table* users;
  Check(stowtable_table_options_new(&options));
  stowtable_table_options_set_name(options, stowtable_str("ranking"),
                                   stowtable_str("users"));
  stowtable_table_options_set_key(options, STOWTABLE_INT64, NULL, 0);
  stowtable_table_options_set_value(options, STOWTABLE_FLOAT32, shape, 1);
  Check(stowtable_store_open_table(store, options, &users));
  stowtable_table_options_free(options);

  const int64_t keys[] = {7, 8};
  const float step[] = {0.5F, 1};
  Check(stowtable_table_accumulate(
      users, (stowtable_elements){STOWTABLE_INT64, keys, 1},
      (stowtable_elements){STOWTABLE_FLOAT32, step, 2}));

  const float zero = 0;
  float values[2][2];
  uint8_t found[2];
  Check(stowtable_table_find(
      users, (stowtable_elements){STOWTABLE_INT64, keys, 2},
      (stowtable_elements){STOWTABLE_FLOAT32, &zero, 1},
      (stowtable_results){STOWTABLE_FLOAT32, values, 4, NULL}, found));
  for (int i = 0; i < 2; ++i) {
    printf("%d: %g %g%s\n", (int)keys[i], values[i][0], values[i][1],
           found[i] ? "" : " (absent)");
  }

  stowtable_table_free(users);
  Check(stowtable_store_close(store));
  return 0;
}
