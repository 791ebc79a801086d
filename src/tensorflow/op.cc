// Every op's definition, and the kernels that attach to a table and assign
// shards. The names and attributes are written into SavedModels, so attributes
// may only be added, with defaults.

#include "tensorflow/core/framework/op.h"

#include <cstdlib>
#include <string>
#include <utility>

#include "commit_kernel.h"
#include "embedding_kernels.h"
#include "resource.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace stowtable_op {
namespace {

using tf::shape_inference::InferenceContext;

// The handle carries the shapes from which LookupTableFind infers its own.
Status InferTableShape(InferenceContext* c) {
  tf::DataType key_dtype;
  tf::DataType value_dtype;
  TensorShape value_shape;
  tf::shape_inference::ShapeHandle value;
  TF_RETURN_IF_ERROR(c->GetAttr("key_dtype", &key_dtype));
  TF_RETURN_IF_ERROR(c->GetAttr("value_dtype", &value_dtype));
  TF_RETURN_IF_ERROR(c->GetAttr("value_shape", &value_shape));
  TF_RETURN_IF_ERROR(c->MakeShapeFromTensorShape(value_shape, &value));
  c->set_output(0, c->Scalar());
  c->set_output_handle_shapes_and_types(
      0, {{c->input(0), key_dtype}, {value, value_dtype}});
  return absl::OkStatus();
}

// The names are not "container" and "shared_name", since TensorFlow rewrites
// attributes so called when it loads a model.
REGISTER_OP("StowtableTable")
    .Input("empty_key: key_dtype")  // gives the key shape, dense or not
    .Input("deleted_key: key_dtype")
    .Output("table_handle: resource")
    .Attr("store: string")
    .Attr("durability: {'power_loss', 'process_crash'} = 'power_loss'")
    .Attr("memory_budget: int >= 0 = 0")
    .Attr("table_container: string = ''")
    .Attr("table_name: string")
    .Attr("key_dtype: {int32, int64, uint64, string}")
    .Attr("value_dtype: type")
    .Attr("value_shape: shape = {}")
    .Attr("dense: bool = false")
    .Attr("initial_num_buckets: int = 131072")
    .Attr("on_import: {'refuse', 'keep', 'replace'} = 'refuse'")
    .Attr("shard_index: int >= 0 = 0")
    .Attr("shard_count: int >= 1 = 1")
    // Names and values in turn, such as an embedding's initializer and seed.
    .Attr("table_attributes: list(string) = []")
    // In a SavedModel, so the environment may override store and on_import.
    .Attr("saved: bool = false")
    // For graphs, which run this op at every step: the kernel keeps the handle.
    .Attr("keep_attached: bool = false")
    .SetIsStateful()
    .SetShapeFn(InferTableShape);

Status ReadSettings(tf::OpKernelConstruction& op, Settings& s) {
  Status status;
  const auto read = [&](const char* name, auto& value) {
    status.Update(op.GetAttr(name, &value));
  };
  read("store", s.store);
  read("durability", s.durability);
  read("memory_budget", s.memory_budget);
  read("table_container", s.container);
  read("table_name", s.name);
  read("key_dtype", s.key_dtype);
  read("value_dtype", s.value_dtype);
  read("value_shape", s.value_shape);
  read("dense", s.dense);
  read("initial_num_buckets", s.initial_num_buckets);
  read("on_import", s.on_import);
  read("shard_index", s.shard_index);
  read("shard_count", s.shard_count);
  read("table_attributes", s.attributes);
  TF_RETURN_IF_ERROR(status);
  if (s.attributes.size() % 2 != 0) {
    return InvalidArgument("table_attributes needs a value for each name");
  }
  if (s.name.empty()) return InvalidArgument("shared_name must not be empty");
  if (ToC(s.value_dtype) == 0) {
    return InvalidArgument("a durable table cannot hold values of type ",
                           tf::DataTypeString(s.value_dtype));
  }
  if (s.shard_index >= s.shard_count) {
    return InvalidArgument("there is no shard ", s.shard_index, " of ",
                           s.shard_count);
  }
  return absl::OkStatus();
}

Status ApplyOverrides(Settings& settings) {
  const auto apply = [](const char* variable, std::string& setting) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') setting = value;
  };
  apply("STOWTABLE_LOAD_STORE", settings.store);
  apply("STOWTABLE_LOAD_ON_IMPORT", settings.on_import);
  const std::string& policy = settings.on_import;
  if (policy == "refuse" || policy == "keep" || policy == "replace") {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "STOWTABLE_LOAD_ON_IMPORT must be refuse, keep or replace, not \"",
      absl::CHexEscape(policy), "\"");
}

Status TakeSentinels(tf::OpKernelContext* context, Settings& settings) {
  const Tensor& empty = context->input(0);
  const Tensor& deleted = context->input(1);
  if (empty.shape() != deleted.shape() || empty.NumElements() == 0) {
    return InvalidArgument(
        "empty_key and deleted_key must have one shape, with elements, not ",
        empty.shape().DebugString(), " and ", deleted.shape().DebugString());
  }
  if (!settings.dense && empty.dims() > 0) {
    return InvalidArgument("only a dense table has keys that are not scalars");
  }
  settings.key_shape = empty.shape();
  const int64_t width = settings.dense ? empty.NumElements() : 0;
  TF_RETURN_IF_ERROR(context->allocate_temp(settings.key_dtype, {2 * width},
                                            &settings.sentinels));
  if (settings.dense) {
    CopyInto(settings.sentinels, 0, Elements(empty));
    CopyInto(settings.sentinels, width, Elements(deleted));
  }
  return absl::OkStatus();
}

// The handle counts references, so the resource goes with its last user. Every
// run makes a resource of its own: the store is what shares tables by name.
class TableKernel final : public tf::OpKernel {
 public:
  explicit TableKernel(tf::OpKernelConstruction* op) : OpKernel(op) {
    OP_REQUIRES_OK(op, ReadSettings(*op, settings_));
    OP_REQUIRES_OK(op, op->GetAttr("saved", &saved_));
    OP_REQUIRES_OK(op, op->GetAttr("keep_attached", &keep_attached_));
  }

  void Compute(tf::OpKernelContext* context) override {
    const absl::MutexLock lock(&mutex_);
    Tensor handle = kept_;
    if (handle.dtype() != tf::DT_RESOURCE) {
      OP_REQUIRES_OK(context, Attach(context, handle));
      if (keep_attached_) kept_ = handle;
    }
    context->set_output(0, handle);
  }

 private:
  Status Attach(tf::OpKernelContext* context, Tensor& out) const {
    using tf::lookup::LookupInterface;
    Settings settings = settings_;
    if (saved_) TF_RETURN_IF_ERROR(ApplyOverrides(settings));
    TF_RETURN_IF_ERROR(TakeSentinels(context, settings));
    TF_RETURN_IF_ERROR(context->allocate_temp(tf::DT_RESOURCE, {}, &out));

    auto* table = new DurableTable(std::move(settings));
    tf::ResourceHandle& handle = out.scalar<tf::ResourceHandle>()();
    handle = tf::ResourceHandle::MakeRefCountingHandle<LookupInterface>(
        table, context->device()->name());
    TF_RETURN_IF_ERROR(table->Open());
    // A handle that has crossed the network is only a name.
    return context->resource_manager()->CreateUnowned<LookupInterface>(
        handle.container(), handle.name(), table);
  }

  Settings settings_;
  bool saved_ = false;
  bool keep_attached_ = false;
  absl::Mutex mutex_;
  Tensor kept_ ABSL_GUARDED_BY(mutex_);
};

REGISTER_KERNEL_BUILDER(Name("StowtableTable").Device(tf::DEVICE_CPU),
                        TableKernel);

REGISTER_OP("StowtableShardOf")
    .Input("keys: key_dtype")
    .Output("shards: int32")
    .Attr("key_dtype: {int32, int64, uint64, string}")
    .Attr("shard_count: int >= 1")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->input(0));
      return absl::OkStatus();
    });

class ShardOfKernel final : public tf::OpKernel {
 public:
  explicit ShardOfKernel(tf::OpKernelConstruction* op) : OpKernel(op) {
    OP_REQUIRES_OK(op, op->GetAttr("shard_count", &shard_count_));
  }

  void Compute(tf::OpKernelContext* context) override {
    const Tensor& keys = context->input(0);
    Tensor* shards = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, keys.shape(), &shards));
    OP_REQUIRES_OK(context, Check(stowtable_shard_of(
                                Elements(keys), 1, shard_count_,
                                static_cast<int32_t*>(shards->data()))));
  }

 private:
  int shard_count_ = 1;
};

REGISTER_KERNEL_BUILDER(Name("StowtableShardOf").Device(tf::DEVICE_CPU),
                        ShardOfKernel);

Status InferNoOutputs(InferenceContext* /*context*/) {
  return absl::OkStatus();
}

// Each list has an element for each write. A removal's values are not read.
REGISTER_OP("StowtableCommit")
    .Input("tables: N * resource")
    .Input("keys: key_dtypes")
    .Input("values: value_dtypes")
    .Attr("writes: list({'insert', 'accumulate', 'remove'})")
    .Attr("N: int >= 1")
    .Attr("key_dtypes: list({int32, int64, uint64, string})")
    .Attr("value_dtypes: list(type)")
    .SetIsStateful()
    .SetShapeFn(InferNoOutputs);

REGISTER_KERNEL_BUILDER(Name("StowtableCommit").Device(tf::DEVICE_CPU),
                        CommitKernel);

// The anchor has the shape [0, width]. It is there to receive the gradient,
// which TensorFlow computes only on the way to a variable.
REGISTER_OP("StowtableEmbeddingLookup")
    .Input("table: resource")
    .Input("keys: key_dtype")
    .Input("anchor: float")
    .Output("rows: float")
    .Attr("key_dtype: {int32, int64, uint64, string}")
    .SetIsStateful()
    .SetShapeFn([](InferenceContext* c) {
      tf::shape_inference::ShapeHandle anchor;
      tf::shape_inference::ShapeHandle rows;
      TF_RETURN_IF_ERROR(c->WithRank(c->input(2), 2, &anchor));
      TF_RETURN_IF_ERROR(
          c->Concatenate(c->input(1), c->Vector(c->Dim(anchor, 1)), &rows));
      c->set_output(0, rows);
      return absl::OkStatus();
    });

REGISTER_KERNEL_BUILDER(Name("StowtableEmbeddingLookup").Device(tf::DEVICE_CPU),
                        EmbeddingLookupKernel);

// The scalars are inputs, since they may change from step to step and since an
// attribute has only the precision of a float.
REGISTER_OP("StowtableEmbeddingStep")
    .Input("tables: N * resource")
    .Input("keys: key_dtypes")
    .Input("gradients: N * float")
    .Input("learning_rate: double")
    .Input("epsilon: double")
    .Input("initial_accumulator: double")
    .Input("beta1: double")
    .Input("beta2: double")
    .Attr("optimizer: {'sgd', 'adagrad', 'rowwise_adagrad', 'sparse_adam'}")
    .Attr("N: int >= 1")
    .Attr("key_dtypes: list({int32, int64, uint64, string})")
    .SetIsStateful()
    .SetShapeFn(InferNoOutputs);

REGISTER_KERNEL_BUILDER(Name("StowtableEmbeddingStep").Device(tf::DEVICE_CPU),
                        EmbeddingStepKernel);

}  // namespace
}  // namespace stowtable_op
