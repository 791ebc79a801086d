// An attached table, seen as an embedding with an optimizer.

#pragma once

#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "attachment.h"
#include "bridge.h"

namespace stowtable_op {

using OwnedOptimizer = Owned<stowtable_optimizer, stowtable_optimizer_free>;

// Safe to use from any threads at once. It costs a plain table nothing.
class Embedding {
 public:
  explicit Embedding(const Attachment& attached) : attached_(attached) {}

  Status Lookup(const Tensor& keys, Tensor& rows) {
    const stowtable_embedding* embedding = nullptr;
    {
      const absl::MutexLock lock(&mutex_);
      TF_RETURN_IF_ERROR(Open());
      embedding = embedding_.get();
    }
    return Check(stowtable_embedding_lookup(embedding, Elements(keys), nullptr,
                                            static_cast<float*>(rows.data()),
                                            rows.NumElements()));
  }

  // Opening an optimizer syncs the store, so the last one is kept.
  Status GetOptimizer(int kind, std::shared_ptr<OwnedOptimizer>& out) {
    const absl::MutexLock lock(&mutex_);
    if (optimizer_ == nullptr || kind != kind_) {
      TF_RETURN_IF_ERROR(Open());
      auto opened = std::make_shared<OwnedOptimizer>();
      TF_RETURN_IF_ERROR(Check(stowtable_optimizer_open(
          attached_.store(), embedding_.get(), kind, opened->out())));
      optimizer_ = std::move(opened);
      kind_ = kind;
    }
    out = optimizer_;
    return absl::OkStatus();
  }

  // For when its tables have been dropped.
  void ForgetOptimizer() {
    const absl::MutexLock lock(&mutex_);
    optimizer_ = nullptr;
  }

 private:
  Status Open() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (embedding_.get() != nullptr) return absl::OkStatus();
    return Check(stowtable_embedding_from(attached_.table(), embedding_.out()));
  }

  const Attachment& attached_;
  absl::Mutex mutex_;
  Owned<stowtable_embedding, stowtable_embedding_free> embedding_
      ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<OwnedOptimizer> optimizer_ ABSL_GUARDED_BY(mutex_);
  int kind_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace stowtable_op
