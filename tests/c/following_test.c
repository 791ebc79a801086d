/* Feeds and their followers. */

#define _XOPEN_SOURCE 700 /* NOLINT */

#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static stowtable_store* OpenFeeding(void) {
  stowtable_options* options = NewOptions();
  stowtable_options_set_feed_interval(options, 0.02);
  return OpenWith("store", options);
}

static double Age(const stowtable_view* view) {
  double seconds = -1;
  OK(stowtable_view_age(view, &seconds));
  return seconds;
}

static void AFollowerKeepsUp(void) {
  stowtable_store* store = OpenFeeding();
  stowtable_table* table = IntTable(store, "t");
  stowtable_view* view = NULL;
  stowtable_table* followed = NULL;
  OK(stowtable_table_insert(table, INTS(1), INTS(10)));
  OK(stowtable_view_follow("store", &view));
  OK(stowtable_view_get_table(view, NAME("t"), &followed));
  EVENTUALLY(Get(followed, 1) == 10);
  CHECK(Figure(store, "feed_bytes_written") > 0);
  FAILS(stowtable_table_remove(followed, INTS(1)), FAILED_PRECONDITION, "");

  /* A relative path still means the same folder afterwards. */
  CHECK(chdir("store") == 0);
  OK(stowtable_table_insert(table, INTS(1), INTS(11)));
  EVENTUALLY(Get(followed, 1) == 11);
  CHECK(chdir("..") == 0);

  /* Nothing vouches for the rows once the store has closed. */
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
  EVENTUALLY(Age(view) > 0.2);
  CHECK(Age(view) < 600 && Get(followed, 1) == 11);
  FAILS(stowtable_view_age(view, NULL), INVALID_ARGUMENT, "NULL");
  stowtable_table_free(followed);
  stowtable_view_free(view);
}

static void AChildFollowsItsParent(void) {
  stowtable_store* store = OpenFeeding();
  stowtable_table* table = IntTable(store, "t");
  stowtable_view* view = NULL;
  stowtable_table* followed = NULL;
  OK(stowtable_view_follow("store", &view));
  OK(stowtable_view_get_table(view, NAME("t"), &followed));
  /* The child has no part in the store, and so none of its threads' locks. */
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
  const pid_t child = fork();
  if (child == 0) {
    for (int pauses = 0; Get(followed, 1) != 10;) {
      if (!Pause(&pauses)) _exit(1);
    }
    _exit(0);
  }
  store = OpenFeeding();
  table = IntTable(store, "t");
  OK(stowtable_table_insert(table, INTS(1), INTS(10)));
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  stowtable_table_free(followed);
  stowtable_view_free(view);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

static void OptionsChooseTheFolderAndTables(void) {
  stowtable_options* options = NewOptions();
  stowtable_options_set_feed_interval(options, 0.02);
  stowtable_options_set_feed_folder(options, "elsewhere");
  stowtable_options_add_feed_table(options, NAME("public"));
  stowtable_store* store = OpenWith("store", options);
  stowtable_table_free(IntTable(store, "public"));
  stowtable_table_free(IntTable(store, "secret"));
  OK(stowtable_store_close(store));

  stowtable_view* view = NULL;
  stowtable_listing* listing = NULL;
  OK(stowtable_view_follow("elsewhere", &view));
  OK(stowtable_view_list_tables(view, &listing));
  CHECK(stowtable_listing_size(listing) == 1 && !Exists("store/feed"));
  CHECK(Equal(stowtable_listing_name(listing, 0), "public", 6));
  stowtable_listing_free(listing);
  stowtable_view_free(view);
}

static void AMissingFeedIsExplained(void) {
  stowtable_store* store = Open("store");
  stowtable_store* second = NULL;
  stowtable_view* view = NULL;
  FAILS(stowtable_view_follow("store", &view), FAILED_PRECONDITION,
        "feed_interval");
  FAILS(stowtable_view_follow(NULL, &view), INVALID_ARGUMENT, "NULL");

  stowtable_options* options = NewOptions();
  stowtable_options_set_feed_interval(options, 1);
  FAILS(stowtable_store_open("store", options, &second), FAILED_PRECONDITION,
        "feed_interval");
  stowtable_options_set_feed_interval(options, NAN);
  FAILS(stowtable_store_open("other", options, &second), INVALID_ARGUMENT,
        "NaN");
  stowtable_options_free(options);
  OK(stowtable_store_close(store));
}

int main(void) {
  const Test tests[] = {AFollowerKeepsUp, AChildFollowsItsParent,
                        OptionsChooseTheFolderAndTables,
                        AMissingFeedIsExplained};
  RUN(tests);
  return 0;
}
