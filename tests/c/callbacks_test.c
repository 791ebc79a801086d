/* Progress and events, and callbacks that throw or never return. */

#define _XOPEN_SOURCE 700 /* NOLINT */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

/* In throwing.cc: a std::exception, or else something that is none. */
void Throw(int standard);

enum { kRows = 10000 };

static stowtable_error* Hang(void* pipe_ends,
                             stowtable_transaction* transaction) {
  (void)transaction;
  CHECK(write(((int*)pipe_ends)[1], "", 1) == 1);
  for (;;) pause();
  return NULL;
}

static void* UpdateForEver(void* pipe_ends) {
  stowtable_table* table = IntTable(Open("store"), "t");
  OK(stowtable_table_insert(table, INTS(1), INTS(10)));
  return stowtable_table_update(table, Hang, pipe_ends);
}

/* Runs first, since the child could not use RocksDB after this process had. */
static void ExitDoesNotWaitForACallback(void) {
  const pid_t child = fork();
  if (child == 0) {
    int pipe_ends[2];
    char byte = 0;
    pthread_t thread;
    alarm(60);
    CHECK(pipe(pipe_ends) == 0 &&
          pthread_create(&thread, NULL, UpdateForEver, pipe_ends) == 0);
    CHECK(read(pipe_ends[0], &byte, 1) == 1);
    exit(7);
  }
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) &&
        WEXITSTATUS(status) == 7);
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  CHECK(Get(table, 1) == 10);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
}

typedef struct {
  int go_on;
  pthread_t caller;
  int64_t done;
  int calls;
} Watch;

static int Watching(void* context, int64_t done, int64_t total) {
  Watch* watch = context;
  CHECK(pthread_equal(pthread_self(), watch->caller));
  CHECK(done >= 0 && (total == 0 || done <= total));
  watch->done = done;
  ++watch->calls;
  return watch->go_on;
}

enum {
  kCompact,
  kSnapshot,
  kViewSnapshot,
  kBackup,
  kViewBackup,
  kVerify,
  kRestore,
  kRestoreNew,
  kCopy,
  kAlter,
  kLoad,
  kJobs
};

/* Each job needs what those before it have left. */
static stowtable_error* DoJob(int job, const stowtable_store* store,
                              Watch* watch) {
  stowtable_snapshot_options* snapshot = NULL;
  stowtable_move_options* move = NULL;
  stowtable_table_changes* changes = NULL;
  stowtable_table_options* loaded =
      Define("loaded", STOWTABLE_INT64, STOWTABLE_INT64);
  stowtable_loader* loader = NULL;
  stowtable_view* view = NULL;
  stowtable_error* error = NULL;
  OK(stowtable_snapshot_options_new(&snapshot));
  stowtable_snapshot_options_set_progress(snapshot, Watching, watch);
  OK(stowtable_store_view(store, &view));
  switch (job) {
    case kCompact:
      error = stowtable_store_compact_with_progress(store, Watching, watch);
      break;
    case kSnapshot:
      error = stowtable_store_write_snapshot(store, "full.stow", snapshot);
      CHECK(Exists("full.stow") == watch->go_on);
      break;
    case kViewSnapshot:
      error = stowtable_view_write_snapshot(view, "view.stow", snapshot);
      break;
    case kBackup:
      error = stowtable_store_write_backup(store, "backups", snapshot, NULL);
      break;
    case kViewBackup:
      error = stowtable_view_write_backup(view, "others", snapshot, NULL);
      break;
    case kVerify:
      error = stowtable_view_verify_with_progress(view, Watching, watch);
      break;
    case kRestore:
      error = stowtable_store_restore(store, "full.stow", snapshot);
      break;
    case kRestoreNew:
      error = stowtable_restore_new("full.stow", "new", snapshot);
      break;
    case kCopy:
      OK(stowtable_move_options_new(&move));
      stowtable_move_options_set_progress(move, Watching, watch);
      error = stowtable_store_copy_table(store, NAME("t"), NAME("copy"), move);
      break;
    case kAlter:
      OK(stowtable_table_changes_new(&changes));
      stowtable_table_changes_set_time_to_live(changes, 3600);
      error = stowtable_store_alter_table(store, NAME("t"), changes, Watching,
                                          watch);
      break;
    default:
      OK(stowtable_store_load(store, loaded, STOWTABLE_LOAD_CREATE,
                              STOWTABLE_DUPLICATE_ERROR, &loader));
      OK(stowtable_loader_add(loader, Range(kRows), Range(kRows)));
      error =
          stowtable_loader_finish_with_progress(loader, Watching, watch, NULL);
  }
  stowtable_view_free(view);
  stowtable_loader_free(loader);
  stowtable_table_options_free(loaded);
  stowtable_table_changes_free(changes);
  stowtable_move_options_free(move);
  stowtable_snapshot_options_free(snapshot);
  return error;
}

/* A job that had changed something when cancelled would refuse to run again, or
 * find nothing to count. */
static void LongWorkIsFollowedAndCancelled(void) {
  stowtable_store* store = Open("store");
  stowtable_table* table = IntTable(store, "t");
  for (int job = 0; job < kJobs; ++job) {
    Watch stop = {0, pthread_self(), 0, 0};
    Watch go_on = {1, pthread_self(), 0, 0};
    OK(stowtable_table_insert(table, Range(kRows), Range(kRows)));
    FAILS(DoJob(job, store, &stop), CANCELLED, "");
    OK(stowtable_table_insert(table, Range(kRows), Range(kRows)));
    OK(DoJob(job, store, &go_on));
    CHECK(stop.calls > 0 && go_on.done > 0);
  }
  stowtable_table_free(table);
  OK(stowtable_store_close(store));

  stowtable_recover_options* options = NULL;
  stowtable_report* report = NULL;
  Watch watch = {0, pthread_self(), 0, 0};
  CHECK(remove("new/STORE") == 0);
  OK(stowtable_recover_options_new(&options));
  stowtable_recover_options_set_progress(options, Watching, &watch);
  FAILS(stowtable_recover("new", options, &report), CANCELLED, "");
  watch.go_on = 1;
  OK(stowtable_recover("new", options, &report));
  CHECK(watch.done > 0 && Integer(report, "needed") == 1);
  stowtable_report_free(report);
  stowtable_recover_options_free(options);
}

/* The test reads a log only after the close that ends its events. */
typedef struct {
  pthread_t opener;
  int throws;
  int folds;
  int snapshots;
  int pipe_ends[2];
} Log;

static void Note(void* context, const stowtable_report* event) {
  Log* log = context;
  CHECK(!pthread_equal(pthread_self(), log->opener));
  CHECK(Integer(event, "error.code") == STOWTABLE_OK &&
        TextIs(event, "error.message", ""));
  CHECK(Real(event, "time") > 1e9 && Real(event, "duration") >= 0);
  if (Integer(event, "kind") == STOWTABLE_EVENT_FOLD) {
    CHECK(Integer(event, "has_table") == 1 && Integer(event, "bytes") > 0);
    CHECK(TextIs(event, "container", "localhost") &&
          TextIs(event, "shared_name", "users"));
    CHECK(TextHas(event, "message", "users"));
    ++log->folds;
    CHECK(write(log->pipe_ends[1], "", 1) == 1);
  } else if (Integer(event, "kind") == STOWTABLE_EVENT_SNAPSHOT) {
    CHECK(Integer(event, "has_table") == 0 &&
          TextHas(event, "message", "full.stow"));
    ++log->snapshots;
  }
  if (log->throws) Throw(log->folds % 2);
}

static stowtable_store* Listen(Log* log, int throws) {
  *log = (Log){.opener = pthread_self(), .throws = throws};
  CHECK(pipe(log->pipe_ends) == 0);
  stowtable_options* options = NewOptions();
  stowtable_options_set_on_event(options, Note, log);
  return OpenWith("store", options);
}

static void Fold(stowtable_store* store) {
  stowtable_table* table = IntTable(store, "users");
  OK(stowtable_table_insert(table, INTS(1), INTS(10)));
  OK(stowtable_store_compact(store));
  stowtable_table_free(table);
}

static void EachHandleHearsEventsUntilItCloses(void) {
  Log first;
  Log second;
  char byte = 0;
  stowtable_store* opener = Listen(&first, 0);
  stowtable_store* joiner = Listen(&second, 0);
  Fold(opener);
  alarm(60);
  CHECK(read(first.pipe_ends[0], &byte, 1) == 1);
  alarm(0);
  OK(stowtable_store_close(opener));

  Fold(joiner);
  OK(stowtable_store_write_snapshot(joiner, "full.stow", NULL));
  OK(stowtable_store_close(joiner));
  CHECK(first.folds == 1 && first.snapshots == 0);
  CHECK(second.folds == 2 && second.snapshots == 1);
}

static int ThrowInProgress(void* standard, int64_t done, int64_t total) {
  (void)done, (void)total;
  Throw(*(int*)standard);
  return 1;
}

static stowtable_error* ThrowInEdit(void* standard,
                                    stowtable_transaction* transaction) {
  OK(stowtable_transaction_insert(transaction, INTS(2), INTS(20)));
  Throw(*(int*)standard);
  return NULL;
}

static void NoExceptionComesBack(void) {
  Log log;
  stowtable_store* store = Listen(&log, 1);
  stowtable_table* table = IntTable(store, "users");
  for (int standard = 0; standard < 2; ++standard) {
    stowtable_view* view = NULL;
    Fold(store);
    FAILS(stowtable_table_update(table, ThrowInEdit, &standard), CANCELLED,
          standard ? "oops" : "threw");
    OK(stowtable_store_view(store, &view));
    FAILS(stowtable_view_verify_with_progress(view, ThrowInProgress, &standard),
          CANCELLED, "");
    stowtable_view_free(view);
  }
  Fold(store);
  CHECK(Size(table) == 1);
  stowtable_table_free(table);
  OK(stowtable_store_close(store));
  CHECK(log.folds == 3);
}

int main(void) {
  const Test tests[] = {
      ExitDoesNotWaitForACallback, LongWorkIsFollowedAndCancelled,
      EachHandleHearsEventsUntilItCloses, NoExceptionComesBack};
  RUN(tests);
  return 0;
}
