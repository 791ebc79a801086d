// Loads a word list, kills the writer with SIGKILL on the way, and shows that
// every acknowledged row is there. Then it snapshots the store and restores it.
//
//   example_demo [WORD_LIST]

#include <stowtable/store.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "check.h"

namespace {

using Words = std::span<const std::string>;
using WordTable = stowtable::Table<std::string, int64_t>;

constexpr size_t kBatchRows = 100;

void Require(bool holds, const std::string& otherwise) {
  if (!holds) Check(absl::InternalError(otherwise));
}

// The table keeps its store open.
WordTable OpenWords(const std::string& path) {
  const auto store = Check(stowtable::Store::Open(path));
  return Check(store.OpenTable<std::string, int64_t>({.shared_name = "words"}));
}

// Maps the next words to their places in the list; returns the place after
// them.
size_t InsertBatch(const WordTable& table, Words words, size_t first) {
  std::vector<int64_t> ids(std::min(kBatchRows, words.size() - first));
  std::iota(ids.begin(), ids.end(), first);
  Check(table.Insert(words.subspan(first, ids.size()), ids));
  return first + ids.size();
}

// Whether all these words, from the top of the list, are in the table.
bool HasAll(const WordTable& table, Words words) {
  std::vector<int64_t> ids(words.size());
  Check(table.Find(words, /*default_value=*/-1, ids));
  std::vector<int64_t> expected(words.size());
  std::iota(expected.begin(), expected.end(), 0);
  return ids == expected;
}

// Tells `acks` how many rows are done each time an Insert returns.
[[noreturn]] void RunWriter(const std::string& path, Words words, int acks) {
  const WordTable table = OpenWords(path);
  for (size_t done = 0; done < words.size();) {
    done = InsertBatch(table, words, done);
    if (write(acks, &done, sizeof done) != sizeof done) break;
  }
  _exit(0);
}

// Returns how many rows the writer had acknowledged when it died.
size_t KillWriterMidway(const std::string& path, Words words) {
  int acks[2];
  Require(pipe(acks) == 0, "cannot make a pipe");
  const pid_t writer = fork();
  Require(writer >= 0, "cannot start the writer");
  if (writer == 0) {
    close(acks[0]);
    RunWriter(path, words, acks[1]);
  }
  close(acks[1]);
  size_t acknowledged = 0;
  while (read(acks[0], &acknowledged, sizeof acknowledged) > 0) {
    if (acknowledged >= words.size() / 3) kill(writer, SIGKILL);
  }
  close(acks[0]);
  waitpid(writer, nullptr, 0);
  Require(acknowledged > 0, "the writer failed");
  return acknowledged;
}

void KillAndResume(const std::string& folder, Words words) {
  const std::string path = folder + "/store";
  std::cout << "1. A child process inserts " << words.size() << " words, "
            << kBatchRows << " at a time." << std::endl;
  const size_t acknowledged = KillWriterMidway(path, words);
  std::cout << "2. It gets SIGKILL, with " << acknowledged
            << " rows acknowledged.\n";

  const WordTable table = OpenWords(path);
  auto rows = static_cast<size_t>(Check(table.Size()));
  Require(HasAll(table, words.first(acknowledged)), "a row was lost");
  Require(rows % kBatchRows == 0 || rows == words.size(), "a batch was cut");
  std::cout << "3. Reopened, the store has " << rows
            << " rows: every acknowledged one, and no part of a batch.\n";

  while (rows < words.size()) rows = InsertBatch(table, words, rows);
  std::cout << "4. Loading resumes from there, up to " << Check(table.Size())
            << " rows.\n";
}

void SnapshotAndRestore(const std::string& folder, Words words) {
  const auto store = Check(stowtable::Store::Open(folder + "/store"));
  const auto snapshot = Check(store.WriteSnapshot(folder + "/words.stow"));
  std::cout << "5. A snapshot of them takes " << snapshot.bytes << " bytes.\n";

  Check(stowtable::Store::RestoreNew(snapshot.path, folder + "/restored"));
  const WordTable restored = OpenWords(folder + "/restored");
  Require(HasAll(restored, words), "the restored store differs");
  const std::string& word = words[words.size() / 2];
  std::cout << "6. A store restored from it has all " << Check(restored.Size())
            << ": \"" << word << "\" is " << *Check(restored.Get(word))
            << ".\n";
}

}  // namespace

int main(int argc, char** argv) {
  const std::string list =
      argc > 1 ? argv[1] : "/usr/share/dict/american-english";
  std::vector<std::string> words;
  std::ifstream file(list);
  for (std::string word; std::getline(file, word);) words.push_back(word);
  Require(!words.empty(), "cannot read any words from " + list);

  std::string folder =
      std::filesystem::temp_directory_path() / "stowtable-demo-XXXXXX";
  Require(mkdtemp(folder.data()) != nullptr, "cannot create " + folder);
  KillAndResume(folder, words);
  SnapshotAndRestore(folder, words);
  std::filesystem::remove_all(folder);
}
