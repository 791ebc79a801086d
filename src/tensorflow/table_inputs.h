// From an op's resource inputs to our tables.

#pragma once

#include <string_view>
#include <vector>

#include "bridge.h"
#include "resource.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_mgr.h"

namespace stowtable_op {

// Keeps alive the tables of an op's first inputs, which are of one store.
class TableInputs {
 public:
  Status Read(tf::OpKernelContext* context, int count) {
    for (int i = 0; i < count; ++i) {
      TF_RETURN_IF_ERROR(Add(context, context->input(i)));
      if (StorePath(i) == StorePath(0)) continue;
      return InvalidArgument("one commit cannot write to two stores: it has ",
                             (*this)[0].DebugString(), " and ",
                             (*this)[i].DebugString());
    }
    return absl::OkStatus();
  }

  DurableTable& operator[](int i) const { return *tables_[i]; }

  Status Apply(const OwnedCommit& commit) const {
    const absl::ReaderMutexLock lock(&DurableTable::ImportMutex());
    return Check(stowtable_store_apply(tables_[0]->store(), commit.get()));
  }

 private:
  Status Add(tf::OpKernelContext* context, const Tensor& handle) {
    if (handle.dims() != 0) {
      return InvalidArgument("a table's handle is a scalar, not of shape ",
                             handle.shape().DebugString());
    }
    tf::core::RefCountPtr<tf::lookup::LookupInterface> any;
    TF_RETURN_IF_ERROR(tf::LookupResource(
        context, *static_cast<const tf::ResourceHandle*>(handle.data()), &any));
    auto* table = dynamic_cast<DurableTable*>(any.get());
    if (table == nullptr) {
      return InvalidArgument("table ", tables_.size(),
                             " is not one of stowtable's, so it has no store");
    }
    table->Ref();
    tables_.emplace_back(table);
    return absl::OkStatus();
  }

  std::string_view StorePath(int i) const {
    return stowtable_store_path(tables_[i]->store());
  }

  std::vector<tf::core::RefCountPtr<DurableTable>> tables_;
};

// TensorFlow does not tie the length of a list of types to N.
inline Status CheckListLength(tf::OpKernelConstruction& op, const char* name,
                              int count) {
  tf::DataTypeVector dtypes;
  TF_RETURN_IF_ERROR(op.GetAttr(name, &dtypes));
  if (dtypes.size() == static_cast<size_t>(count)) return absl::OkStatus();
  return InvalidArgument(count, " tables need as many ", name, ", not ",
                         dtypes.size());
}

// TensorFlow's checks do not say which of several tables they mean.
inline Status About(const DurableTable& table, const Status& status) {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat(table.DebugString(), ": ", status.message())};
}

}  // namespace stowtable_op
