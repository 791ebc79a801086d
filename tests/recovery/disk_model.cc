#include "recovery/disk_model.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <utility>

#include "support/support.h"

namespace stowtable::test {
namespace {

constexpr size_t kSectorBytes = 512;

std::string BytesAfter(Crash crash, const std::string& synced,
                       const std::string& written, Random& random) {
  if (crash == Crash::kKill) return written;
  if (crash == Crash::kDrop) return synced;
  if (!written.starts_with(synced)) return random() % 2 ? written : synced;

  const auto between = [&](size_t low, size_t high) {
    return low + random() % (high - low + 1);
  };
  std::string bytes = written.substr(0, between(synced.size(), written.size()));
  if (crash == Crash::kZeros || crash == Crash::kGarbage) {
    for (size_t i = between(synced.size(), bytes.size()); i < bytes.size();
         ++i) {
      bytes[i] = static_cast<char>(crash == Crash::kZeros ? 0 : random());
    }
  } else if (crash == Crash::kReorder) {
    for (size_t at = synced.size(); at < bytes.size();) {
      const size_t size =
          std::min(kSectorBytes - at % kSectorBytes, bytes.size() - at);
      if (random() % 4 == 0) bytes.replace(at, size, size, '\0');
      at += size;
    }
  }
  return bytes;
}

}  // namespace

Image ReadImage(const std::string& root) {
  Image image;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(root)) {
    auto& bytes = image[entry.path().string().substr(root.size() + 1)];
    if (!entry.is_directory()) bytes = ReadFile(entry.path());
  }
  return image;
}

void WriteImage(const Image& image, const std::string& root) {
  for (const auto& [path, bytes] : image) {
    const std::filesystem::path whole = std::filesystem::path(root) / path;
    if (bytes) {
      WriteFile(whole, *bytes);
    } else {
      std::filesystem::create_directory(whole);
    }
  }
}

std::string Changes(const Image& before, const Image& after) {
  std::set<std::string> paths;
  for (const auto& [one, other] :
       {std::pair{&before, &after}, {&after, &before}}) {
    for (const auto& [path, bytes] : *one) {
      const std::string name = std::filesystem::path(path).filename();
      if (name == "LOCK" || name.starts_with("LOG")) continue;
      const auto match = other->find(path);
      if (match == other->end() || match->second != bytes) paths.insert(path);
    }
  }
  std::string text;
  for (const std::string& path : paths) text += path + " ";
  return text;
}

const char* Describe(Crash crash) {
  constexpr std::array kNames = {"kill",  "drop",    "tear",
                                 "zeros", "garbage", "reorder"};
  return kNames[static_cast<size_t>(crash)];
}

DiskModel::DiskModel(const Image& start) : nodes_{{.is_directory = true}} {
  for (const auto& [path, bytes] : start) {
    Add(path, !bytes);
    nodes_.back().bytes = nodes_.back().synced_bytes = bytes.value_or("");
    changes_.back().synced = true;
  }
}

void DiskModel::Apply(const IoCall& call) {
  using Kind = IoCall::Kind;
  const std::optional<NodeId> node = Find(call.path);
  if (!node) {
    if (call.kind == Kind::kCreate || call.kind == Kind::kCreateEmpty ||
        call.kind == Kind::kMakeDirectory) {
      Add(call.path, call.kind == Kind::kMakeDirectory);
    }
    return;  // otherwise a file that is open but has no name any more
  }
  std::string& bytes = nodes_[*node].bytes;
  switch (call.kind) {
    case Kind::kWrite:
      bytes.resize(std::max(bytes.size(), call.offset + call.bytes.size()));
      bytes.replace(call.offset, call.bytes.size(), call.bytes);
      break;
    case Kind::kCreateEmpty:
    case Kind::kTruncate:
      bytes.resize(call.offset);
      break;
    case Kind::kSync:
      Sync(*node);
      break;
    case Kind::kRename:
      Make({EditOf(call.path, {}), EditOf(call.new_path, node)});
      break;
    case Kind::kLink:
      Make({EditOf(call.new_path, node)});
      break;
    case Kind::kRemove:
      Make({EditOf(call.path, {})});
      break;
    default:
      break;
  }
}

Image DiskModel::After(Crash crash, Random& random) const {
  const std::vector<Names> names = NamesAfter(crash, random);
  Image image;
  std::vector<std::pair<std::string, NodeId>> directories = {{"", 0}};
  while (!directories.empty()) {
    const auto [prefix, directory] = directories.back();
    directories.pop_back();
    for (const auto& [name, id] : names[directory]) {
      const Node& node = nodes_[id];
      auto& bytes = image[prefix + name];
      if (node.is_directory) {
        directories.emplace_back(prefix + name + "/", id);
      } else {
        bytes = BytesAfter(crash, node.synced_bytes, node.bytes, random);
      }
    }
  }
  return image;
}

std::optional<DiskModel::NodeId> DiskModel::Find(
    const std::string& path) const {
  NodeId node = 0;
  for (const auto& part : std::filesystem::path(path)) {
    const auto entry = nodes_[node].names.find(part);
    if (entry == nodes_[node].names.end()) return std::nullopt;
    node = entry->second;
  }
  return node;
}

DiskModel::Edit DiskModel::EditOf(const std::string& path,
                                  std::optional<NodeId> node) const {
  const std::filesystem::path whole(path);
  return {Find(whole.parent_path()).value(), whole.filename(), node};
}

void DiskModel::Add(const std::string& path, bool is_directory) {
  nodes_.push_back({.is_directory = is_directory});
  Make({EditOf(path, nodes_.size() - 1)});
}

void DiskModel::Make(std::vector<Edit> edits) {
  for (const Edit& edit : edits) {
    Names& names = nodes_[edit.directory].names;
    names.erase(edit.name);
    if (edit.node) names[edit.name] = *edit.node;
  }
  changes_.push_back({std::move(edits)});
}

void DiskModel::Sync(NodeId node) {
  nodes_[node].synced_bytes = nodes_[node].bytes;
  if (!nodes_[node].is_directory) return;
  for (Change& change : changes_) {
    // A move between directories waits for the one it moves into.
    if (change.edits.back().directory == node) change.synced = true;
  }
}

std::vector<DiskModel::Names> DiskModel::NamesAfter(Crash crash,
                                                    Random& random) const {
  std::vector<Names> names(nodes_.size());
  std::set<NodeId> stopped;  // directories that have lost a change
  for (const Change& change : changes_) {
    if (!change.synced && crash != Crash::kKill) {
      const NodeId directory = change.edits.back().directory;
      if (crash == Crash::kDrop || stopped.contains(directory)) continue;
      if (random() % 3 == 0) {
        if (crash != Crash::kReorder) stopped.insert(directory);
        continue;
      }
    }
    for (const Edit& edit : change.edits) {
      names[edit.directory].erase(edit.name);
      if (edit.node) names[edit.directory][edit.name] = *edit.node;
    }
  }
  return names;
}

}  // namespace stowtable::test
