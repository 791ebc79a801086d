/* Embeddings, and updates of several tables. */

#include <math.h>

#include "support.h"

static stowtable_error* OpenEmbedding(stowtable_store* store, int kind,
                                      stowtable_embedding** embedding) {
  const int64_t width = 2;
  stowtable_table_options* table =
      Define("items", STOWTABLE_INT64, STOWTABLE_FLOAT32);
  stowtable_embedding_options* options = NULL;
  stowtable_table_options_set_value(table, STOWTABLE_FLOAT32, &width, 1);
  OK(stowtable_embedding_options_new(&options));
  stowtable_embedding_options_set_initializer(options, kind, 4, 0);
  stowtable_embedding_options_set_seed(options, 1);
  stowtable_error* error =
      stowtable_embedding_open(store, table, options, embedding);
  stowtable_embedding_options_free(options);
  stowtable_table_options_free(table);
  return error;
}

static stowtable_error* Step(stowtable_store* store,
                             const stowtable_optimizer* optimizer,
                             const stowtable_gradient* gradient) {
  stowtable_commit* commit = NULL;
  stowtable_step_options* options = NULL;
  stowtable_table* position = IntTable(store, "position");
  OK(stowtable_step_options_new(&options));
  stowtable_step_options_set_learning_rate(options, 6);
  stowtable_step_options_set_maximize(options, 1);
  stowtable_step_options_set_epsilon(options, 1);
  stowtable_step_options_set_adagrad(options, 0, 9);
  stowtable_step_options_set_betas(options, 0.5, 0.5);
  OK(stowtable_commit_new(&commit));
  stowtable_commit_accumulate(commit, position, INTS(0), INTS(1));
  stowtable_commit_step(commit, optimizer, gradient, 1, options);
  stowtable_error* error = stowtable_store_apply(store, commit);
  stowtable_commit_free(commit);
  stowtable_step_options_free(options);
  stowtable_table_free(position);
  return error;
}

static void AStepIsOneCommit(void) {
  stowtable_store* store = Open("store");
  stowtable_table* position = IntTable(store, "position");
  stowtable_embedding* items = NULL;
  stowtable_optimizer* adagrad = NULL;
  FAILS(OpenEmbedding(store, 3, &items), INVALID_ARGUMENT, "initializer 3");
  OK(OpenEmbedding(store, STOWTABLE_INITIAL_CONSTANT, &items));
  OK(stowtable_optimizer_open(store, items, STOWTABLE_ADAGRAD, &adagrad));

  const int64_t offsets[] = {0};
  const stowtable_bags bags = {offsets, 1, STOWTABLE_POOL_MEAN, NULL};
  float values[] = {8, NAN};
  const stowtable_gradient gradient = {INTS(1, 2), &bags, values, 2};
  FAILS(Step(store, adagrad, &gradient), INVALID_ARGUMENT, "nan");
  FAILS(Step(store, adagrad, NULL), INVALID_ARGUMENT, "NULL");
  CHECK(Size(position) == 0);
  values[1] = 0;
  OK(Step(store, adagrad, &gradient));
  int64_t steps = 0;
  OK(stowtable_optimizer_steps(adagrad, &steps));
  CHECK(steps == 1 && Get(position, 0) == 1);

  /* The first element has gone up by 6 * 4 / (sqrt(9 + 16) + 1). */
  stowtable_table* table = NULL;
  stowtable_embedding* again = NULL;
  float rows[4];
  OK(stowtable_embedding_table(items, &table));
  OK(stowtable_embedding_from(table, &again));
  OK(stowtable_embedding_lookup(again, INTS(2, 3), NULL, rows, 4));
  CHECK(rows[0] == 8 && rows[1] == 4 && rows[2] == 4 && Size(table) == 2);
  const float weights[] = {1, 3};
  const stowtable_bags weighted = {offsets, 1, STOWTABLE_POOL_SUM, weights};
  OK(stowtable_embedding_lookup(again, INTS(2, 3), &weighted, rows, 2));
  CHECK(rows[0] == 20 && rows[1] == 16);
  FAILS(stowtable_embedding_lookup(again, INTS(2), NULL, NULL, 2),
        INVALID_ARGUMENT, "NULL");

  stowtable_optimizer_free(adagrad);
  FAILS(stowtable_optimizer_open(store, items, STOWTABLE_SGD, &adagrad),
        INVALID_ARGUMENT, "\"adagrad\"");
  stowtable_embedding_free(items);
  stowtable_embedding_free(again);
  stowtable_table_free(table);
  stowtable_table_free(position);
  OK(stowtable_store_close(store));
}

static stowtable_error* MoveRow(void* refuses,
                                stowtable_transaction* const* tables) {
  int64_t value = 0;
  const stowtable_results room = {STOWTABLE_INT64, &value, 1, NULL};
  OK(stowtable_transaction_find(tables[0], INTS(1), INTS(0), room, NULL));
  OK(stowtable_transaction_remove(tables[0], INTS(1)));
  OK(stowtable_transaction_insert(tables[1], INTS(1), INTS(value)));
  return refuses ? stowtable_error_new(STOWTABLE_CANCELLED, "no") : NULL;
}

static void AnUpdateSpansTables(void) {
  stowtable_store* store = Open("store");
  stowtable_table* from = IntTable(store, "from");
  stowtable_table* to = IntTable(store, "to");
  const stowtable_table* both[] = {from, to};
  OK(stowtable_table_insert(from, INTS(1), INTS(10)));
  FAILS(stowtable_store_update(store, both, 2, NULL, MoveRow, store), CANCELLED,
        "no");
  CHECK(Get(from, 1) == 10 && Size(to) == 0);
  OK(stowtable_store_update(store, both, 2, NULL, MoveRow, NULL));
  CHECK(Size(from) == 0 && Get(to, 1) == 10);
  FAILS(stowtable_store_update(store, NULL, 2, NULL, MoveRow, NULL),
        INVALID_ARGUMENT, "NULL");
  stowtable_table_free(from);
  stowtable_table_free(to);
  OK(stowtable_store_close(store));
}

int main(void) {
  const Test tests[] = {AStepIsOneCommit, AnUpdateSpansTables};
  RUN(tests);
  return 0;
}
