// The public writes, each as a few calls on a Draft.

#include <algorithm>
#include <cstring>
#include <list>
#include <vector>

#include "api/live_handle.h"
#include "base/bytes.h"
#include "stowtable/store.h"

namespace stowtable {
namespace {

using internal::Draft;
using internal::LiveHandle;

// The arguments of one write, checked and encoded.
struct EncodedRows {
  Status Encode(const Codec& codec, Elements given_keys,
                const Elements* given_values) {
    removes = given_values == nullptr;
    if (!removes) {
      ASSIGN_OR_RETURN(const size_t rows,
                       codec.CountRows(given_keys, *given_values));
      RETURN_IF_ERROR(codec.EncodeValues(*given_values, rows, values));
    }
    if (values.column().bytes() <= kMaxBatchBytes) {
      RETURN_IF_ERROR(codec.EncodeKeys(given_keys, keys));
    }
    if (bytes() <= kMaxBatchBytes) return OkStatus();
    return internal::BatchTooLarge();
  }
  size_t size() const { return keys.column().size(); }
  size_t bytes() const {
    return keys.column().bytes() + values.column().bytes();
  }
  Batch batch() const {
    return removes ? Batch{.removals = keys.column()}
                   : Batch{keys.column(), values.column()};
  }

  Encoded keys;
  Encoded values;
  bool removes = false;
};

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

Commit& Commit::Insert(const AnyTable& table, Elements keys, Elements values) {
  steps_.push_back({Kind::kInsert, table, Array(keys), Array(values)});
  return *this;
}

Commit& Commit::Remove(const AnyTable& table, Elements keys) {
  steps_.push_back({Kind::kRemove, table, Array(keys), Array()});
  return *this;
}

Commit& Commit::Accumulate(const AnyTable& table, Elements keys,
                           Elements deltas) {
  steps_.push_back({Kind::kAccumulate, table, Array(keys), Array(deltas)});
  return *this;
}

Status Store::Apply(const Commit& commit, const WriteOptions& options) const {
  struct EncodedStep {
    internal::TableWriter* writer = nullptr;
    bool accumulates = false;
    EncodedRows rows;
  };
  return CatchAsStatus([&] {
    std::list<EncodedStep> steps;
    std::vector<internal::TableWriter*> writers;
    internal::Committer::Size size;
    for (const Commit::Step& step : commit.steps_) {
      const auto name = [&step] {
        return Describe(step.table.options().name());
      };
      ASSIGN_OR_RETURN(const LiveHandle* live, LiveHandle::Of(step.table));
      if (live->engine() != engine_)
        return Invalid("{} belongs to another store", name());
      EncodedStep& encoded = steps.emplace_back();
      encoded.writer = writers.emplace_back(&live->writer());
      encoded.accumulates = step.kind == Commit::Kind::kAccumulate;
      const Elements values = step.values;
      const Status status = encoded.rows.Encode(
          live->codec(), step.keys,
          step.kind == Commit::Kind::kRemove ? nullptr : &values);
      if (!status.ok()) return At(name(), status);
      size.bytes += encoded.rows.bytes();
      size.rows += encoded.rows.size();
    }
    std::sort(writers.begin(), writers.end());
    writers.erase(std::unique(writers.begin(), writers.end()), writers.end());
    return engine_->committer().Commit(
        writers, size, options, [&](std::span<Draft* const> drafts) {
          for (const auto& [writer, accumulates, rows] : steps) {
            Draft& draft = *drafts[std::ranges::lower_bound(writers, writer) -
                                   writers.begin()];
            if (accumulates) {
              RETURN_IF_ERROR(
                  draft.Accumulate(rows.keys.column(), rows.values.column()));
            } else {
              draft.Borrow(rows.batch());
            }
          }
          return OkStatus();
        });
  });
}

}  // namespace stowtable
