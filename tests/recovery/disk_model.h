// What a directory may hold after a crash at any point of a trace.
//
// Syncing a file makes its bytes durable, and not its name. Syncing a directory
// makes its names durable, and not their bytes. A rename is atomic. Nothing
// else is promised.

#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "recovery/io_watch.h"

namespace stowtable::test {

using Random = std::mt19937_64;

// A directory tree in memory: each relative path's bytes, or nothing for a
// directory.
using Image = std::map<std::string, std::optional<std::string>>;

Image ReadImage(const std::string& root);
// `root` must be an empty directory.
void WriteImage(const Image& image, const std::string& root);
// The paths that differ, or "". Locks and RocksDB's text log do not count.
std::string Changes(const Image& before, const Image& after);

// What becomes of the things that were not synced.
enum class Crash {
  kKill,  // all stay
  kDrop,  // all go
  // Each file keeps some of its first bytes, and each directory some of its
  // first changes.
  kTear,
  kZeros,    // as kTear, and zeros follow the bytes kept
  kGarbage,  // as kTear, and random bytes follow them
  // Any sectors of a file stay, and any changes to a directory.
  kReorder,
};

const char* Describe(Crash crash);

class DiskModel {
 public:
  // `start` is durable.
  explicit DiskModel(const Image& start = {});

  void Apply(const IoCall& call);
  Image After(Crash crash, Random& random) const;

 private:
  using NodeId = size_t;
  using Names = std::map<std::string, NodeId>;

  struct Node {
    bool is_directory = false;
    std::string bytes = {};
    std::string synced_bytes = {};
    Names names = {};
  };
  // A name appears, or without a node, goes.
  struct Edit {
    NodeId directory;
    std::string name;
    std::optional<NodeId> node;
  };
  // Edits that reach the disk together.
  struct Change {
    std::vector<Edit> edits;
    bool synced = false;
  };

  std::optional<NodeId> Find(const std::string& path) const;
  Edit EditOf(const std::string& path, std::optional<NodeId> node) const;
  void Add(const std::string& path, bool is_directory);
  void Make(std::vector<Edit> edits);
  void Sync(NodeId node);
  std::vector<Names> NamesAfter(Crash crash, Random& random) const;

  std::vector<Node> nodes_;  // the root first
  std::vector<Change> changes_;
};

}  // namespace stowtable::test
