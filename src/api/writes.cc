// The writes to one table, each as a few calls on a Draft.

#include <algorithm>
#include <cstring>
#include <vector>

#include "api/encoded_rows.h"
#include "api/live_handle.h"
#include "base/bytes.h"

namespace stowtable {
namespace {

using internal::Draft;
using internal::EncodedRows;
using internal::LiveHandle;

Status InsertOrRemove(const AnyTable& table, Elements keys,
                      const Elements* values, const WriteOptions& options) {
  return CatchAsStatus([&] {
    ASSIGN_OR_RETURN(const LiveHandle* live, LiveHandle::Of(table));
    EncodedRows rows;
    RETURN_IF_ERROR(rows.Encode(live->codec(), keys, values));
    return live->committer().Write(live->writer(), rows.batch(), options);
  });
}

// For writes whose size is not known beforehand.
Status EditTable(const AnyTable& table, const WriteOptions& options,
                 absl::FunctionRef<Status(Draft&)> edit) {
  ASSIGN_OR_RETURN(const LiveHandle* live, LiveHandle::Of(table));
  return live->committer().CommitOne(live->writer(), {}, options, edit);
}

Status FindInDraft(Draft& draft, Elements keys, Elements default_value,
                   MutableElements out, std::span<uint8_t> found) {
  return draft.codec().Find(keys, default_value, out, found,
                            std::bind_front(&Draft::Find, &draft));
}

Status WriteToDraft(Draft& draft, Elements keys, const Elements* values) {
  Status status = CatchAsStatus([&] {
    EncodedRows rows;
    RETURN_IF_ERROR(rows.Encode(draft.codec(), keys, values));
    draft.Copy(rows.batch());
    return OkStatus();
  });
  if (absl::IsResourceExhausted(status) || absl::IsCancelled(status))
    draft.Spoil(status);
  return status;
}

// Most calls find every key, and then need neither the writer mutex nor room in
// the journal.
StatusOr<bool> FindsAll(const AnyTable& table, Elements keys,
                        Elements default_value, MutableElements out,
                        std::span<uint8_t> found, const WriteOptions& options) {
  ASSIGN_OR_RETURN(const LiveHandle* live, LiveHandle::Of(table));
  RETURN_IF_ERROR(table.Find(keys, default_value, out, found));
  if (std::find(found.begin(), found.end(), 0) != found.end()) return false;
  RETURN_IF_ERROR(live->committer().CommitNothing(options));
  return true;
}

// Stores the default, which `out` now holds, at the first position of each
// absent key.
Status InsertDefaults(Draft& draft, Elements keys, Elements default_value,
                      MutableElements out, std::span<uint8_t> found) {
  RETURN_IF_ERROR(FindInDraft(draft, keys, default_value, out, found));
  const Elements values =
      out.dtype() == DType::kString
          ? Elements(
                std::span(static_cast<std::string*>(out.data()), out.size()))
          : Elements(out.dtype(), out.data(), out.size());
  EncodedRows rows;
  RETURN_IF_ERROR(rows.Encode(draft.codec(), keys, &values));
  bool repeats = false;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (found[i] != 0) continue;
    if (draft.Written(rows.keys.column()[i])) {
      found[i] = 1;
      repeats = true;
    } else {
      draft.Put(rows.keys.column()[i], rows.values.column()[i]);
    }
  }
  if (!repeats) return OkStatus();
  return FindInDraft(draft, keys, default_value, out, {});
}

}  // namespace

Status Transaction::Find(Elements keys, Elements default_value,
                         MutableElements out, std::span<uint8_t> found) {
  return CatchAsStatus(
      [&] { return FindInDraft(*draft_, keys, default_value, out, found); });
}

Status Transaction::Insert(Elements keys, Elements values) {
  return WriteToDraft(*draft_, keys, &values);
}

Status Transaction::Remove(Elements keys) {
  return WriteToDraft(*draft_, keys, nullptr);
}

StatusOr<int64_t> Transaction::TakeIds(int64_t count) {
  return draft_->TakeIds(count);
}

Status AnyTable::Insert(Elements keys, Elements values,
                        const WriteOptions& options) const {
  return InsertOrRemove(*this, keys, &values, options);
}

Status AnyTable::Remove(Elements keys, const WriteOptions& options) const {
  return InsertOrRemove(*this, keys, nullptr, options);
}

Status AnyTable::Update(const std::function<Status(Transaction&)>& edit,
                        const WriteOptions& options) const {
  if (!edit) return Invalid("Update needs a function");
  return CatchAsStatus([&] {
    ASSIGN_OR_RETURN(const LiveHandle* live, LiveHandle::Of(*this));
    return EditTable(*this, options, [&](Draft& draft) {
      auto transaction = internal::Access::Make<Transaction>(&draft);
      return live->engine()->gate().CallBack([&] { return edit(transaction); });
    });
  });
}

Status AnyTable::Accumulate(Elements keys, Elements deltas,
                            const WriteOptions& options) const {
  return CatchAsStatus([&] {
    ASSIGN_OR_RETURN(const LiveHandle* live, LiveHandle::Of(*this));
    EncodedRows rows;
    RETURN_IF_ERROR(rows.Encode(live->codec(), keys, &deltas));
    return live->committer().CommitOne(
        live->writer(), {rows.bytes(), rows.size()}, options,
        [&rows](Draft& draft) {
          return draft.Accumulate(rows.keys.column(), rows.values.column());
        });
  });
}

Status AnyTable::FindOrInsert(Elements keys, Elements default_value,
                              MutableElements out, std::span<uint8_t> found,
                              const WriteOptions& options) const {
  return CatchAsStatus([&] {
    ASSIGN_OR_RETURN(const size_t rows, handle_->codec().CountRows(keys));
    std::vector<uint8_t> own_mask(found.empty() ? rows : 0);
    if (found.empty()) found = own_mask;
    ASSIGN_OR_RETURN(const bool done,
                     FindsAll(*this, keys, default_value, out, found, options));
    if (done) return OkStatus();
    return EditTable(*this, options, [&](Draft& draft) {
      return InsertDefaults(draft, keys, default_value, out, found);
    });
  });
}

Status AnyTable::AssignIds(Elements keys, std::span<int64_t> ids,
                           const WriteOptions& options) const {
  if (!internal::IdCounter::HoldsIds(this->options())) {
    return Invalid("ids need a table of int64 scalars, and {} is {}",
                   Describe(this->options().name()),
                   DescribeType(this->options()));
  }
  return CatchAsStatus([&] {
    const std::array<int64_t, 1> none = {-1};
    std::vector<uint8_t> found(ids.size());
    ASSIGN_OR_RETURN(const bool done,
                     FindsAll(*this, keys, none, ids, found, options));
    if (done) return OkStatus();
    return EditTable(*this, options, [&](Draft& draft) {
      RETURN_IF_ERROR(FindInDraft(draft, keys, none, ids, found));
      EncodedRows rows;
      RETURN_IF_ERROR(rows.Encode(draft.codec(), keys, nullptr));
      for (size_t i = 0; i < rows.size(); ++i) {
        if (found[i] != 0) continue;
        const std::string_view key = rows.keys.column()[i];
        if (const auto earlier = draft.Written(key)) {
          std::memcpy(&ids[i], earlier->data(), sizeof ids[i]);
        } else {
          ASSIGN_OR_RETURN(ids[i], draft.TakeIds(1));
          draft.Put(key, BytesOf(ids[i]));
        }
      }
      return OkStatus();
    });
  });
}

}  // namespace stowtable
