// The kernel that writes to several tables as one.

#pragma once

#include <string>
#include <vector>

#include "bridge.h"
#include "table_inputs.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace stowtable_op {

class CommitKernel final : public tf::OpKernel {
 public:
  explicit CommitKernel(tf::OpKernelConstruction* op) : OpKernel(op) {
    OP_REQUIRES_OK(op, ReadAttributes(*op));
  }

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, Run(context));
  }

 private:
  Status ReadAttributes(tf::OpKernelConstruction& op) {
    TF_RETURN_IF_ERROR(op.GetAttr("N", &count_));
    TF_RETURN_IF_ERROR(op.GetAttr("writes", &writes_));
    if (writes_.size() != static_cast<size_t>(count_)) {
      return InvalidArgument(count_, " tables need as many writes, not ",
                             writes_.size());
    }
    TF_RETURN_IF_ERROR(CheckListLength(op, "key_dtypes", count_));
    return CheckListLength(op, "value_dtypes", count_);
  }

  Status Run(tf::OpKernelContext* context) const {
    TableInputs tables;
    TF_RETURN_IF_ERROR(tables.Read(context, count_));
    OwnedCommit commit;
    TF_RETURN_IF_ERROR(Check(stowtable_commit_new(commit.out())));
    for (int i = 0; i < count_; ++i) {
      TF_RETURN_IF_ERROR(Add(writes_[i], tables[i], context->input(count_ + i),
                             context->input(2 * count_ + i), commit));
    }
    return tables.Apply(commit);
  }

  static Status Add(const std::string& write, DurableTable& table,
                    const Tensor& keys, const Tensor& values,
                    const OwnedCommit& commit) {
    if (write == "remove") {
      TF_RETURN_IF_ERROR(About(table, table.CheckKeyTensorForRemove(keys)));
      TF_RETURN_IF_ERROR(table.RefuseSentinels(keys));
      stowtable_commit_remove(commit.get(), table.table(), Elements(keys));
      return absl::OkStatus();
    }
    TF_RETURN_IF_ERROR(
        About(table, table.CheckKeyAndValueTensorsForInsert(keys, values)));
    TF_RETURN_IF_ERROR(table.CheckNewKeys(keys));
    const auto add = write == "insert" ? stowtable_commit_insert
                                       : stowtable_commit_accumulate;
    add(commit.get(), table.table(), Elements(keys), Elements(values));
    return absl::OkStatus();
  }

  int count_ = 0;
  std::vector<std::string> writes_;
};

}  // namespace stowtable_op
