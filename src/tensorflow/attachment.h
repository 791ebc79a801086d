// A table's settings, and opening it by them.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "bridge.h"

namespace stowtable_op {

// The attributes and inputs of the StowtableTable op.
struct Settings {
  std::string store;
  std::string durability;
  int64_t memory_budget = 0;
  std::string container;
  std::string name;
  tf::DataType key_dtype = tf::DT_INVALID;
  tf::DataType value_dtype = tf::DT_INVALID;
  TensorShape key_shape;
  TensorShape value_shape;
  bool dense = false;
  int64_t initial_num_buckets = 0;
  // The empty key and then the deleted key; no elements unless dense.
  Tensor sentinels;
  std::string on_import;
  int shard_index = 0;
  int shard_count = 1;
  // Names and values in turn. A new table gets them, and an old one needs them.
  std::vector<std::string> attributes;
};

// An open table and a share in its store. Destroying it drops nothing.
class Attachment {
 public:
  Status Open(const Settings& settings) {
    TF_RETURN_IF_ERROR(OpenStore(settings));
    description_ = absl::StrCat(
        "table \"", absl::Utf8SafeCHexEscape(settings.name), "\" in \"",
        absl::CHexEscape(stowtable_store_path(store())), "\"");
    TF_RETURN_IF_ERROR(OpenTable(settings));
    TF_RETURN_IF_ERROR(CheckShard(settings));
    return CheckAttributes(settings);
  }

  const stowtable_store* store() const { return store_.get(); }
  const stowtable_table* table() const { return table_.get(); }
  // For messages.
  const std::string& description() const { return description_; }

 private:
  Status OpenStore(const Settings& settings) {
    if (settings.store.find('\0') != std::string::npos) {
      return InvalidArgument("the store's path holds a NUL byte");
    }
    const std::string path = absl::StrReplaceAll(
        settings.store, {{"{shard}", absl::StrCat(settings.shard_index)}});
    Owned<stowtable_options, stowtable_options_free> options;
    TF_RETURN_IF_ERROR(Check(stowtable_options_new(options.out())));
    stowtable_options_set_durability(options.get(),
                                     settings.durability == "process_crash"
                                         ? STOWTABLE_PROCESS_CRASH
                                         : STOWTABLE_POWER_LOSS);
    stowtable_options_set_memory_budget(options.get(), settings.memory_budget);
    return Check(
        stowtable_store_open(path.c_str(), options.get(), store_.out()));
  }

  Status OpenTable(const Settings& settings) {
    Owned<stowtable_table_options, stowtable_table_options_free> owned;
    TF_RETURN_IF_ERROR(Check(stowtable_table_options_new(owned.out())));
    stowtable_table_options* options = owned.get();
    stowtable_table_options_set_name(options, ToC(settings.container),
                                     ToC(settings.name));
    const auto key = settings.key_shape.dim_sizes();
    stowtable_table_options_set_key(options, ToC(settings.key_dtype),
                                    key.data(), key.size());
    const auto value = settings.value_shape.dim_sizes();
    stowtable_table_options_set_value(options, ToC(settings.value_dtype),
                                      value.data(), value.size());
    stowtable_table_options_set_initial_num_buckets(
        options, settings.initial_num_buckets);
    for (size_t i = 0; i < settings.attributes.size(); i += 2) {
      stowtable_table_options_set_attribute(options,
                                            ToC(settings.attributes[i]),
                                            ToC(settings.attributes[i + 1]));
    }
    if (settings.shard_count > 1) {
      stowtable_table_options_set_attribute(
          options, ToC(kShardIndex), ToC(absl::StrCat(settings.shard_index)));
      stowtable_table_options_set_attribute(
          options, ToC(kShardCount), ToC(absl::StrCat(settings.shard_count)));
    }
    return Check(stowtable_tensorflow_open_table(
        store(), options, Elements(settings.sentinels), table_.out()));
  }

  // A table without the attributes is whole, which is shard 0 of 1.
  Status CheckShard(const Settings& settings) const {
    stowtable_string index = ToC("0");
    stowtable_string count = ToC("1");
    stowtable_table_attribute(table(), ToC(kShardIndex), &index);
    stowtable_table_attribute(table(), ToC(kShardCount), &count);
    const std::string has = absl::StrCat(FromC(index), " of ", FromC(count));
    const std::string wanted =
        absl::StrCat(settings.shard_index, " of ", settings.shard_count);
    if (has == wanted) return absl::OkStatus();
    return InvalidArgument(description_, " is shard ", absl::CHexEscape(has),
                           ", not shard ", wanted,
                           "; `stowtable reshard` changes the count");
  }

  Status CheckAttributes(const Settings& settings) const {
    for (size_t i = 0; i < settings.attributes.size(); i += 2) {
      const std::string& name = settings.attributes[i];
      const std::string& wanted = settings.attributes[i + 1];
      stowtable_string has = ToC("");
      stowtable_table_attribute(table(), ToC(name), &has);
      if (FromC(has) == wanted) continue;
      return InvalidArgument(
          description_, " has \"", absl::CHexEscape(FromC(has)), "\" as its ",
          absl::CHexEscape(name), ", not \"", absl::CHexEscape(wanted), "\"");
    }
    return absl::OkStatus();
  }

  // As in shard.h.
  static constexpr std::string_view kShardIndex = "shard.index";
  static constexpr std::string_view kShardCount = "shard.count";

  OwnedStore store_;
  OwnedTable table_;
  std::string description_;
};

}  // namespace stowtable_op
