// The resource on which TensorFlow's own LookupTable kernels work. They have
// checked dtypes and shapes by the time they call it.

#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "attachment.h"
#include "bridge.h"
#include "embedding.h"
#include "tensorflow/core/framework/lookup_interface.h"

namespace stowtable_op {

class DurableTable final : public tf::lookup::LookupInterface {
 public:
  explicit DurableTable(Settings settings) : settings_(std::move(settings)) {}
  Status Open() { return attached_.Open(settings_); }

  tf::DataType key_dtype() const override { return settings_.key_dtype; }
  tf::DataType value_dtype() const override { return settings_.value_dtype; }
  TensorShape key_shape() const override { return settings_.key_shape; }
  TensorShape value_shape() const override { return settings_.value_shape; }
  std::string DebugString() const override { return attached_.description(); }

  // The interface has no room for an error, and 0 would pass for an answer, so
  // the Size op gives -1.
  size_t size() const override {
    int64_t rows = 0;
    return Check(stowtable_table_size(table(), &rows)).ok() ? rows : -1;
  }

  Status Find(tf::OpKernelContext* /*context*/, const Tensor& keys,
              Tensor* values, const Tensor& default_value) override {
    TF_RETURN_IF_ERROR(RefuseSentinels(keys));
    return Lookup(keys, default_value, *values, nullptr);
  }

  Status Insert(tf::OpKernelContext* /*context*/, const Tensor& keys,
                const Tensor& values) override {
    TF_RETURN_IF_ERROR(CheckNewKeys(keys));
    const absl::ReaderMutexLock lock(&ImportMutex());
    return Check(
        stowtable_table_insert(table(), Elements(keys), Elements(values)));
  }

  Status Remove(tf::OpKernelContext* /*context*/, const Tensor& keys) override {
    TF_RETURN_IF_ERROR(RefuseSentinels(keys));
    const absl::ReaderMutexLock lock(&ImportMutex());
    return Check(stowtable_table_remove(table(), Elements(keys)));
  }

  Status ExportValues(tf::OpKernelContext* context) override {
    Tensor keys;
    Tensor values;
    TF_RETURN_IF_ERROR(settings_.dense ? ExportBuckets(context, keys, values)
                                       : ExportRows(context, keys, values));
    // set_output would end the process over this.
    if (context->expected_output_dtype(0) != key_dtype() ||
        context->expected_output_dtype(1) != value_dtype()) {
      return InvalidArgument(DebugString(), " maps ",
                             tf::DataTypeString(key_dtype()), " to ",
                             tf::DataTypeString(value_dtype()));
    }
    context->set_output(0, keys);
    context->set_output(1, values);
    return absl::OkStatus();
  }

  Status CheckKeyAndValueTensorsForImport(const Tensor& keys,
                                          const Tensor& values) override {
    if (!settings_.dense) {
      return LookupInterface::CheckKeyAndValueTensorsForImport(keys, values);
    }
    TF_RETURN_IF_ERROR(CheckKeyAndValueTypes(keys, values));
    if (keys.dims() == 2 && values.dims() == 2 &&
        keys.dim_size(0) == values.dim_size(0) &&
        keys.dim_size(1) == key_width() &&
        values.dim_size(1) == value_width()) {
      return absl::OkStatus();
    }
    return InvalidArgument(DebugString(), " imports buckets of shapes [n,",
                           key_width(), "] and [n,", value_width(), "], not ",
                           keys.shape().DebugString(), " and ",
                           values.shape().DebugString());
  }

  Status ImportValues(tf::OpKernelContext* context, const Tensor& keys,
                      const Tensor& values) override {
    if (!settings_.dense) return ImportRows(context, keys, values);
    OwnedRows rows;
    TF_RETURN_IF_ERROR(Check(stowtable_tensorflow_read_buckets(
        table(), Elements(settings_.sentinels), Elements(keys),
        Elements(values), rows.out())));
    Tensor live_keys;
    Tensor live_values;
    TF_RETURN_IF_ERROR(ToMatrices(context, rows, live_keys, live_values));
    return ImportRows(context, live_keys, live_values);
  }

  // The rest is for our own kernels.

  const stowtable_store* store() const { return attached_.store(); }
  const stowtable_table* table() const { return attached_.table(); }
  Embedding& embedding() { return embedding_; }

  // Whether both lead to one table, given that they are of one store.
  bool HasNameOf(const DurableTable& other) const {
    const auto container = [](const Settings& settings) -> std::string_view {
      if (settings.container.empty()) return "localhost";
      return settings.container;
    };
    return settings_.name == other.settings_.name &&
           container(settings_) == container(other.settings_);
  }

  // The store could hold them, but the bucket arrays of a checkpoint cannot.
  Status RefuseSentinels(const Tensor& keys) const {
    if (!settings_.dense) return absl::OkStatus();
    const int64_t width = key_width();
    const int64_t size = keys.NumElements();
    return WithKeys(keys, [&](const auto* key) {
      const auto* empty =
          static_cast<decltype(key)>(settings_.sentinels.data());
      const auto* deleted = empty + width;
      for (int64_t at = 0; at < size; at += width) {
        if (key[at] != *empty && key[at] != *deleted) continue;
        if (std::equal(empty, empty + width, key + at) ||
            std::equal(deleted, deleted + width, key + at)) {
          return InvalidArgument("key ", at / width,
                                 " of the batch is the empty_key or the "
                                 "deleted_key of ",
                                 DebugString());
        }
      }
      return absl::OkStatus();
    });
  }

  // Whether these keys may be given rows.
  Status CheckNewKeys(const Tensor& keys) const {
    TF_RETURN_IF_ERROR(RefuseSentinels(keys));
    return RefuseOtherShards(keys);
  }

  // Keeps writes from landing between an import's look at a table and its
  // replacing it. One for all, since many resources may lead to one table.
  static absl::Mutex& ImportMutex() {
    static auto* const mutex = new absl::Mutex;
    return *mutex;
  }

 private:
  int64_t key_width() const { return settings_.key_shape.num_elements(); }
  int64_t value_width() const { return settings_.value_shape.num_elements(); }

  Status Lookup(const Tensor& keys, const Tensor& default_value, Tensor& values,
                uint8_t* found) const {
    stowtable_results results = {ToC(value_dtype()), values.data(),
                                 static_cast<size_t>(values.NumElements()),
                                 nullptr};
    Owned<stowtable_buffer, stowtable_buffer_free> buffer;
    std::vector<stowtable_string> strings;
    if (value_dtype() == tf::DT_STRING) {
      TF_RETURN_IF_ERROR(Check(stowtable_buffer_new(buffer.out())));
      strings.resize(results.size);
      results.data = strings.data();
      results.buffer = buffer.get();
    }
    TF_RETURN_IF_ERROR(Check(stowtable_table_find(
        table(), Elements(keys), Elements(default_value), results, found)));
    CopyInto(values, 0, {STOWTABLE_STRING, strings.data(), strings.size()});
    return absl::OkStatus();
  }

  // Such a row could never be found. A checkpoint of a table with another
  // number of shards would bring them.
  Status RefuseOtherShards(const Tensor& keys) const {
    if (settings_.shard_count == 1) return absl::OkStatus();
    std::vector<int32_t> shards(keys.NumElements() / key_width());
    TF_RETURN_IF_ERROR(Check(stowtable_shard_of(
        Elements(keys), key_width(), settings_.shard_count, shards.data())));
    for (size_t i = 0; i < shards.size(); ++i) {
      if (shards[i] == settings_.shard_index) continue;
      return InvalidArgument(DebugString(), " is shard ", settings_.shard_index,
                             " of ", settings_.shard_count, ", but key ", i,
                             " of the batch belongs to shard ", shards[i]);
    }
    return absl::OkStatus();
  }

  static Status Allocate(tf::OpKernelContext* context, tf::DataType dtype,
                         int64_t rows, TensorShape shape, Tensor& out) {
    TF_RETURN_IF_ERROR(shape.InsertDimWithStatus(0, rows));
    return context->allocate_temp(dtype, shape, &out);
  }

  Status ToMatrices(tf::OpKernelContext* context, const OwnedRows& rows,
                    Tensor& keys, Tensor& values) const {
    stowtable_elements all_keys;
    stowtable_elements all_values;
    TF_RETURN_IF_ERROR(
        Check(stowtable_rows_get(rows.get(), &all_keys, &all_values)));
    const int64_t count = static_cast<int64_t>(all_keys.size) / key_width();
    TF_RETURN_IF_ERROR(
        Allocate(context, key_dtype(), count, {key_width()}, keys));
    TF_RETURN_IF_ERROR(
        Allocate(context, value_dtype(), count, {value_width()}, values));
    CopyInto(keys, 0, all_keys);
    CopyInto(values, 0, all_values);
    return absl::OkStatus();
  }

  Status ExportBuckets(tf::OpKernelContext* context, Tensor& keys,
                       Tensor& values) const {
    OwnedRows rows;
    TF_RETURN_IF_ERROR(Check(stowtable_tensorflow_export_buckets(
        store(), table(), Elements(settings_.sentinels), rows.out())));
    return ToMatrices(context, rows, keys, values);
  }

  Status ExportRows(tf::OpKernelContext* context, Tensor& keys,
                    Tensor& values) const {
    Owned<stowtable_cursor, stowtable_cursor_free> cursor;
    TF_RETURN_IF_ERROR(Check(stowtable_table_export(table(), cursor.out())));
    const int64_t total = stowtable_cursor_rows(cursor.get());
    TF_RETURN_IF_ERROR(Allocate(context, key_dtype(), total, {}, keys));
    TF_RETURN_IF_ERROR(
        Allocate(context, value_dtype(), total, value_shape(), values));
    for (size_t done = 0;;) {
      stowtable_elements some_keys;
      stowtable_elements some_values;
      size_t rows = 0;
      TF_RETURN_IF_ERROR(Check(stowtable_cursor_next(cursor.get(), &some_keys,
                                                     &some_values, &rows)));
      if (rows == 0) return absl::OkStatus();
      // A cursor notices a wrong count only at its end.
      if (done + rows > static_cast<size_t>(total)) {
        return tf::errors::DataLoss(DebugString(), " has more than the ", total,
                                    " rows that it records");
      }
      CopyInto(keys, done, some_keys);
      CopyInto(values, done * value_width(), some_values);
      done += rows;
    }
  }

  // Every restore of a checkpoint and load of a SavedModel comes here, with
  // rows that may be older than the table's.
  Status ImportRows(tf::OpKernelContext* context, const Tensor& keys,
                    const Tensor& values) const {
    TF_RETURN_IF_ERROR(RefuseOtherShards(keys));
    const absl::MutexLock lock(&ImportMutex());
    int written = 0;
    TF_RETURN_IF_ERROR(Check(stowtable_table_was_written(table(), &written)));
    if (written != 0) {
      if (settings_.on_import == "keep") return absl::OkStatus();
      bool same = false;
      TF_RETURN_IF_ERROR(Compare(context, keys, values, same));
      if (same) return absl::OkStatus();
      if (settings_.on_import == "refuse") {
        return tf::errors::FailedPrecondition(
            DebugString(),
            " differs from the rows being restored, and may be newer. Pass "
            "on_import=\"keep\" to keep the table, or on_import=\"replace\" to "
            "snapshot and overwrite it.");
      }
      TF_RETURN_IF_ERROR(SnapshotBeforeReplace());
    }
    return Check(
        stowtable_table_replace(table(), Elements(keys), Elements(values)));
  }

  // Whether the table holds these rows, bit for bit, and no others.
  Status Compare(tf::OpKernelContext* context, const Tensor& keys,
                 const Tensor& values, bool& same) const {
    int64_t rows = 0;
    TF_RETURN_IF_ERROR(Check(stowtable_table_size(table(), &rows)));
    same = rows == keys.NumElements() / key_width();
    // The rows of buckets are distinct already.
    if (same && !settings_.dense) same = AreDistinct(keys);
    // So many of the longest keys fit in one batch.
    constexpr int64_t kRowsAtOnce = 1024;
    for (int64_t first = 0; same && first < rows; first += kRowsAtOnce) {
      const int64_t count = std::min(kRowsAtOnce, rows - first);
      const Tensor wanted = Rows(values, value_width(), first, count);
      Tensor stored;
      TF_RETURN_IF_ERROR(
          context->allocate_temp(value_dtype(), wanted.shape(), &stored));
      std::vector<uint8_t> found(count);
      TF_RETURN_IF_ERROR(Lookup(Rows(keys, key_width(), first, count), wanted,
                                stored, found.data()));
      same = std::count(found.begin(), found.end(), 0) == 0 &&
             SameBits(stored, wanted);
    }
    return absl::OkStatus();
  }

  // The elements of some rows, flat and not copied.
  static Tensor Rows(const Tensor& all, int64_t width, int64_t first,
                     int64_t count) {
    Tensor flat;
    std::ignore = flat.CopyFrom(all, {all.NumElements()});  // the sizes agree
    return flat.Slice(first * width, (first + count) * width);
  }

  static bool AreDistinct(const Tensor& keys) {
    return WithKeys(keys, [&](const auto* key) {
      using Key = std::decay_t<decltype(*key)>;
      using Light =
          std::conditional_t<std::is_integral_v<Key>, Key, std::string_view>;
      std::vector<Light> sorted(keys.NumElements());
      for (size_t i = 0; i < sorted.size(); ++i) sorted[i] = key[i];
      std::sort(sorted.begin(), sorted.end());
      return std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end();
    });
  }

  // Not in snapshots/, where one table would pass for the whole store.
  Status SnapshotBeforeReplace() const {
    Owned<stowtable_snapshot_options, stowtable_snapshot_options_free> options;
    TF_RETURN_IF_ERROR(Check(stowtable_snapshot_options_new(options.out())));
    stowtable_snapshot_options_add_table(
        options.get(), ToC(settings_.container), ToC(settings_.name));
    const std::string path = absl::StrCat(
        stowtable_store_path(store()), "/before-import-",
        absl::FormatTime("%Y%m%dT%H%M%E6SZ", absl::Now(), absl::UTCTimeZone()),
        ".stow");
    return Check(
        stowtable_store_write_snapshot(store(), path.c_str(), options.get()));
  }

  const Settings settings_;
  Attachment attached_;
  Embedding embedding_{attached_};
};

}  // namespace stowtable_op
