// The kernels that read and train embeddings. The arithmetic is the library's.

#pragma once

#include <array>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "bridge.h"
#include "table_inputs.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace stowtable_op {

class EmbeddingLookupKernel final : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, Run(context));
  }

 private:
  static Status Run(tf::OpKernelContext* context) {
    TableInputs tables;
    TF_RETURN_IF_ERROR(tables.Read(context, 1));
    DurableTable& table = tables[0];
    const Tensor& keys = context->input(1);
    const Tensor& anchor = context->input(2);
    // Shape inference has promised the anchor's width.
    if (anchor.dims() != 2 ||
        table.value_shape() != TensorShape({anchor.dim_size(1)})) {
      return InvalidArgument(table.DebugString(), " has values of shape ",
                             table.value_shape().DebugString(),
                             ", which do not fit an anchor of shape ",
                             anchor.shape().DebugString());
    }
    TensorShape shape = keys.shape();
    TF_RETURN_IF_ERROR(shape.AddDimWithStatus(anchor.dim_size(1)));
    Tensor* rows = nullptr;
    TF_RETURN_IF_ERROR(context->allocate_output(0, shape, &rows));
    return table.embedding().Lookup(keys, *rows);
  }
};

class EmbeddingStepKernel final : public tf::OpKernel {
 public:
  explicit EmbeddingStepKernel(tf::OpKernelConstruction* op) : OpKernel(op) {
    OP_REQUIRES_OK(op, ReadAttributes(*op));
  }

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, Run(context));
  }

 private:
  using Options = Owned<stowtable_step_options, stowtable_step_options_free>;

  Status ReadAttributes(tf::OpKernelConstruction& op) {
    std::string name;
    TF_RETURN_IF_ERROR(op.GetAttr("optimizer", &name));
    if (name == "adagrad") kind_ = STOWTABLE_ADAGRAD;
    if (name == "rowwise_adagrad") kind_ = STOWTABLE_ROWWISE_ADAGRAD;
    if (name == "sparse_adam") kind_ = STOWTABLE_SPARSE_ADAM;
    TF_RETURN_IF_ERROR(op.GetAttr("N", &count_));
    return CheckListLength(op, "key_dtypes", count_);
  }

  Status Run(tf::OpKernelContext* context) const {
    TableInputs tables;
    TF_RETURN_IF_ERROR(tables.Read(context, count_));
    Options options;
    TF_RETURN_IF_ERROR(ReadOptions(context, options));
    OwnedCommit commit;
    TF_RETURN_IF_ERROR(Check(stowtable_commit_new(commit.out())));

    // Layers that share a table make one step of it, from all their gradients.
    std::vector<bool> taken(count_);
    for (int first = 0; first < count_; ++first) {
      if (taken[first]) continue;
      std::vector<int> inputs;
      for (int i = first; i < count_; ++i) {
        if (!tables[i].HasNameOf(tables[first])) continue;
        inputs.push_back(i);
        taken[i] = true;
      }
      TF_RETURN_IF_ERROR(
          AddStep(context, tables[first], inputs, options, commit));
    }

    Status status = tables.Apply(commit);
    if (absl::IsNotFound(status)) {
      for (int i = 0; i < count_; ++i) tables[i].embedding().ForgetOptimizer();
    }
    return status;
  }

  Status ReadOptions(tf::OpKernelContext* context, Options& options) const {
    std::array<double, 5> scalars{};
    int input = 3 * count_;
    for (double& scalar : scalars) {
      const Tensor& given = context->input(input++);
      if (given.dims() != 0) {
        return InvalidArgument(
            "the learning rate and a step's other settings are scalars, not "
            "of shape ",
            given.shape().DebugString());
      }
      scalar = *static_cast<const double*>(given.data());
    }
    const auto [rate, epsilon, accumulator, beta1, beta2] = scalars;
    TF_RETURN_IF_ERROR(Check(stowtable_step_options_new(options.out())));
    stowtable_step_options_set_learning_rate(options.get(), rate);
    stowtable_step_options_set_epsilon(options.get(), epsilon);
    stowtable_step_options_set_adagrad(options.get(), 0, accumulator);
    stowtable_step_options_set_betas(options.get(), beta1, beta2);
    return absl::OkStatus();
  }

  Status AddStep(tf::OpKernelContext* context, DurableTable& table,
                 const std::vector<int>& inputs, const Options& options,
                 const OwnedCommit& commit) const {
    std::list<Elements> all_keys;
    std::vector<stowtable_gradient> gradients;
    for (const int i : inputs) {
      const Tensor& keys = context->input(count_ + i);
      const Tensor& values = context->input(2 * count_ + i);
      TF_RETURN_IF_ERROR(
          About(table, table.CheckKeyAndValueTensorsForInsert(keys, values)));
      TF_RETURN_IF_ERROR(table.CheckNewKeys(keys));
      gradients.push_back({all_keys.emplace_back(keys), nullptr,
                           static_cast<const float*>(values.data()),
                           static_cast<size_t>(values.NumElements())});
    }
    std::shared_ptr<OwnedOptimizer> optimizer;
    TF_RETURN_IF_ERROR(table.embedding().GetOptimizer(kind_, optimizer));
    stowtable_commit_step(commit.get(), optimizer->get(), gradients.data(),
                          gradients.size(), options.get());
    return absl::OkStatus();
  }

  int count_ = 0;
  int kind_ = STOWTABLE_SGD;
};

}  // namespace stowtable_op
