// The tables, transactions and cursors of c.h.

#include <algorithm>

#include "c/callbacks.h"
#include "c/fields.h"
#include "c/handles.h"

namespace stowtable::bindings {
namespace {

// The caller's array with an element for each key, or nothing for NULL.
template <typename T>
std::span<T> OnePerKey(T* array, const AnyTable& table,
                       stowtable_elements keys) {
  if (array == nullptr) return {};
  size_t per_key = 1;
  for (const int64_t size : table.options().key_shape) per_key *= size;
  return {array, keys.size / per_key};
}

WriteOptions WriteOptionsOf(const stowtable_table* table) {
  return Need(table).write.StartingNow();
}

// Calls `find` with room for the values, and leaves them in `results`.
template <typename Find>
absl::Status FillResults(stowtable_results results, const Find& find) {
  if (results.size > 0) Need(static_cast<char*>(results.data));
  if (results.dtype != STOWTABLE_STRING) {
    return find({DTypeOf(results.dtype), results.data, results.size});
  }
  if (results.buffer == nullptr) return Invalid("string results need a buffer");
  // Not the buffer's own strings, at which the keys may be pointing.
  std::vector<std::string> strings(results.size);
  RETURN_IF_ERROR(find(strings));
  results.buffer->strings = std::move(strings);
  std::ranges::transform(results.buffer->strings,
                         static_cast<stowtable_string*>(results.data), ToC);
  return absl::OkStatus();
}

}  // namespace

extern "C" {

void stowtable_table_free(stowtable_table* table) { delete table; }

stowtable_error* stowtable_table_with_options(
    const stowtable_table* table, const stowtable_write_options* options,
    stowtable_table** other) {
  return Give(other, [&]() -> absl::StatusOr<stowtable_table> {
    return stowtable_table{Need(table).value, ValueOf(options)};
  });
}

int stowtable_table_key_dtype(const stowtable_table* table) {
  return static_cast<int>(table->value.options().key_dtype);
}

int stowtable_table_value_dtype(const stowtable_table* table) {
  return static_cast<int>(table->value.options().value_dtype);
}

const int64_t* stowtable_table_key_shape(const stowtable_table* table,
                                         size_t* rank) {
  *rank = table->value.options().key_shape.size();
  return table->value.options().key_shape.data();
}

const int64_t* stowtable_table_value_shape(const stowtable_table* table,
                                           size_t* rank) {
  *rank = table->value.options().value_shape.size();
  return table->value.options().value_shape.data();
}

int stowtable_table_attribute(const stowtable_table* table,
                              stowtable_string name, stowtable_string* value) {
  // A scan, because std::map::find would allocate and so could fail.
  for (const auto& [key, bytes] : table->value.options().attributes) {
    if (key == std::string_view(name.data, name.size)) {
      *value = ToC(bytes);
      return 1;
    }
  }
  return 0;
}

stowtable_error* stowtable_table_info(const stowtable_table* table,
                                      stowtable_report** info) {
  return Give(info, [&] { return ReportOf(Need(table).value.Info()); });
}

stowtable_error* stowtable_table_stats(const stowtable_table* table,
                                       stowtable_report** stats) {
  return Give(stats, [&] { return ReportOf(Need(table).value.Stats()); });
}

stowtable_error* stowtable_table_size(const stowtable_table* table,
                                      int64_t* rows) {
  return Guard([&]() -> absl::Status {
    ASSIGN_OR_RETURN(Need(rows), Need(table).value.Size());
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_table_was_written(const stowtable_table* table,
                                             int* written) {
  return Guard([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const TableInfo info, Need(table).value.Info());
    Need(written) = info.last_write == absl::InfinitePast() ? 0 : 1;
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_table_memory_bytes(const stowtable_table* table,
                                              uint64_t* bytes) {
  return Guard([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const TableStats stats, Need(table).value.Stats());
    Need(bytes) = stats.memory_bytes;
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_table_wait_until_warm(const stowtable_table* table,
                                                 double timeout_seconds) {
  return Guard([&] {
    return Need(table).value.WaitUntilWarm(DurationOf(timeout_seconds));
  });
}

stowtable_error* stowtable_table_find(const stowtable_table* table,
                                      stowtable_elements keys,
                                      stowtable_elements default_value,
                                      stowtable_results values,
                                      uint8_t* found) {
  return Guard([&] {
    const AnyTable& any = Need(table).value;
    return FillResults(values, [&](MutableElements out) {
      return any.Find(Input(keys), Input(default_value), out,
                      OnePerKey(found, any, keys));
    });
  });
}

stowtable_error* stowtable_table_find_or_insert(
    const stowtable_table* table, stowtable_elements keys,
    stowtable_elements default_value, stowtable_results values,
    uint8_t* found) {
  return Guard([&] {
    const AnyTable& any = Need(table).value;
    return FillResults(values, [&](MutableElements out) {
      return any.FindOrInsert(Input(keys), Input(default_value), out,
                              OnePerKey(found, any, keys),
                              WriteOptionsOf(table));
    });
  });
}

stowtable_error* stowtable_table_contains(const stowtable_table* table,
                                          stowtable_elements keys,
                                          uint8_t* found) {
  return Guard([&] {
    const AnyTable& any = Need(table).value;
    if (keys.size > 0) Need(found);
    return any.Contains(Input(keys), OnePerKey(found, any, keys));
  });
}

stowtable_error* stowtable_table_assign_ids(const stowtable_table* table,
                                            stowtable_elements keys,
                                            int64_t* ids) {
  return Guard([&] {
    const AnyTable& any = Need(table).value;
    if (keys.size > 0) Need(ids);
    return any.AssignIds(Input(keys), OnePerKey(ids, any, keys),
                         WriteOptionsOf(table));
  });
}

stowtable_error* stowtable_table_insert(const stowtable_table* table,
                                        stowtable_elements keys,
                                        stowtable_elements values) {
  return Guard([&] {
    return Need(table).value.Insert(Input(keys), Input(values),
                                    WriteOptionsOf(table));
  });
}

stowtable_error* stowtable_table_accumulate(const stowtable_table* table,
                                            stowtable_elements keys,
                                            stowtable_elements deltas) {
  return Guard([&] {
    return Need(table).value.Accumulate(Input(keys), Input(deltas),
                                        WriteOptionsOf(table));
  });
}

stowtable_error* stowtable_table_remove(const stowtable_table* table,
                                        stowtable_elements keys) {
  return Guard([&] {
    return Need(table).value.Remove(Input(keys), WriteOptionsOf(table));
  });
}

stowtable_error* stowtable_table_replace(const stowtable_table* table,
                                         stowtable_elements keys,
                                         stowtable_elements values) {
  return Guard(
      [&] { return Need(table).value.Replace(Input(keys), Input(values)); });
}

stowtable_error* stowtable_table_update(const stowtable_table* table,
                                        stowtable_edit edit, void* context) {
  return Guard([&] {
    const AnyTable& any = Need(table).value;
    Need(edit);
    return any.Update(
        [&](Transaction& steps) {
          stowtable_transaction transaction{steps, any};
          return RunEdit([&] { return edit(context, &transaction); });
        },
        WriteOptionsOf(table));
  });
}

stowtable_error* stowtable_store_update(const stowtable_store* store,
                                        const stowtable_table* const* tables,
                                        size_t count,
                                        const stowtable_write_options* options,
                                        stowtable_edit_tables edit,
                                        void* context) {
  return Guard([&] {
    Need(edit);
    std::vector<AnyTable> all;
    for (const stowtable_table* table : SpanOf(tables, count))
      all.push_back(Need(table).value);
    const auto run = [&](std::span<Transaction> steps) {
      std::vector<stowtable_transaction> transactions;
      transactions.reserve(count);
      std::vector<stowtable_transaction*> handles(count);
      for (size_t i = 0; i < count; ++i) {
        transactions.push_back({steps[i], all[i]});
        handles[i] = &transactions.back();
      }
      return RunEdit([&] { return edit(context, handles.data()); });
    };
    return StoreOf(store).Update(all, run, ValueOf(options).StartingNow());
  });
}

stowtable_error* stowtable_transaction_find(stowtable_transaction* transaction,
                                            stowtable_elements keys,
                                            stowtable_elements default_value,
                                            stowtable_results values,
                                            uint8_t* found) {
  return Guard([&] {
    const AnyTable& any = Need(transaction).table;
    return FillResults(values, [&](MutableElements out) {
      return transaction->value.Find(Input(keys), Input(default_value), out,
                                     OnePerKey(found, any, keys));
    });
  });
}

stowtable_error* stowtable_transaction_insert(
    stowtable_transaction* transaction, stowtable_elements keys,
    stowtable_elements values) {
  return Guard([&] {
    return Need(transaction).value.Insert(Input(keys), Input(values));
  });
}

stowtable_error* stowtable_transaction_remove(
    stowtable_transaction* transaction, stowtable_elements keys) {
  return Guard([&] { return Need(transaction).value.Remove(Input(keys)); });
}

stowtable_error* stowtable_transaction_take_ids(
    stowtable_transaction* transaction, int64_t count, int64_t* first) {
  return Guard([&]() -> absl::Status {
    // Checked first, so that a refused call uses up no ids.
    Need(first);
    ASSIGN_OR_RETURN(*first, Need(transaction).value.TakeIds(count));
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_table_export(const stowtable_table* table,
                                        stowtable_cursor** cursor) {
  return stowtable_table_export_with_options(table, nullptr, cursor);
}

stowtable_error* stowtable_table_export_with_options(
    const stowtable_table* table, const stowtable_cursor_options* options,
    stowtable_cursor** cursor) {
  return Give(cursor,
              [&] { return Need(table).value.Export(ValueOf(options)); });
}

int64_t stowtable_cursor_rows(const stowtable_cursor* cursor) {
  return cursor->value.rows();
}

stowtable_error* stowtable_cursor_next(stowtable_cursor* cursor,
                                       stowtable_elements* keys,
                                       stowtable_elements* values,
                                       size_t* rows) {
  return Guard([&]() -> absl::Status {
    // Checked first, so that a refused call skips no rows.
    Need(cursor);
    Need(keys) = Need(values) = {};
    Need(rows) = 0;
    ASSIGN_OR_RETURN(
        const size_t count,
        cursor->value.Next(cursor->keys.array, cursor->values.array));
    *keys = Expose(cursor->keys.array, cursor->keys.strings);
    *values = Expose(cursor->values.array, cursor->values.strings);
    *rows = count;
    return absl::OkStatus();
  });
}

void stowtable_cursor_free(stowtable_cursor* cursor) { delete cursor; }

}  // extern "C"
}  // namespace stowtable::bindings
