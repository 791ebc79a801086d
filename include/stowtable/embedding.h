// Embeddings that are trained where they are stored.
//
//   auto items = Embedding::Open(
//       store, {.shared_name = "items", .value_shape = {64}});
//   auto adagrad = Optimizer::Open(store, *items, OptimizerKind::kAdagrad);
//   items->Lookup(ids, rows);
//
//   Commit step;
//   adagrad->Step({{ids, gradients}}, {.learning_rate = 0.05}, step);
//   step.Insert(positions, job, next_batch);
//   store.Apply(step);
//
// A step is a Commit like any other. So it is all or nothing, across any number
// of embeddings and other tables, and concurrent steps lose no update.

#ifndef STOWTABLE_EMBEDDING_H_
#define STOWTABLE_EMBEDDING_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stowtable/store.h"

namespace stowtable {

// The values of a key that has no row. They depend on this, the seed and the
// key alone, and have the same bits on every platform and in every release.
struct Initializer {
  enum class Kind { kConstant, kUniform, kNormal };

  static Initializer Zeros() { return {}; }
  static Initializer Constant(float value) { return {Kind::kConstant, value}; }
  static Initializer Uniform(float low, float high) {
    return {Kind::kUniform, low, high};
  }
  static Initializer Normal(float mean = 0, float deviation = 1) {
    return {Kind::kNormal, mean, deviation};
  }

  bool operator==(const Initializer&) const = default;

  Kind kind = Kind::kConstant;
  // The arguments above, in their order.
  float first = 0;
  float second = 0;
};

// Both are kept in the table's attributes. One that is not set is taken from
// there, and one that is set must agree.
struct EmbeddingOptions {
  // At first Normal().
  std::optional<Initializer> initializer = {};
  // At first a hash of the shared_name, so that embeddings start apart.
  std::optional<uint64_t> seed = {};
};

enum class Pooling { kSum, kMean };

// Cuts a batch of keys into bags, each of which gives one vector.
struct Bags {
  // Where each bag starts among the keys: from 0, and never going down. The
  // last runs to the end. An empty bag gives zeros.
  std::span<const int64_t> offsets = {};
  Pooling pooling = Pooling::kSum;
  // None, or a factor for each key. A mean then divides by their sum, and is
  // zeros if that is 0.
  std::span<const float> weights = {};
};

// A table from scalar keys to vectors of float32, in which every key has a
// value. A handle: cheap to copy, and safe to use from any threads at once.
class Embedding {
 public:
  // Store::OpenTable, with its durability and errors. A table that has no
  // initializer yet is given one. A new table starts without the optimizer of
  // any that had its name before. INVALID_ARGUMENT, saying what is stored, for
  // another width, initializer, seed or shard (shard.h).
  static absl::StatusOr<Embedding> Open(const Store& store,
                                        const TableOptions& table,
                                        const EmbeddingOptions& options = {});
  // Any table of such a type, of a store, a view or a follower. Nothing is
  // written. While it has no initializer, absent keys give zeros.
  static absl::StatusOr<Embedding> From(const AnyTable& table);

  const AnyTable& table() const { return table_; }
  size_t width() const { return table_.options().value_shape[0]; }

  // A vector for each key, or for each bag. These write nothing, and fail as
  // AnyTable::Find does. Like a step, they are FAILED_PRECONDITION for an
  // absent key if the table has lost the initializer that it had.
  absl::Status Lookup(Elements keys, std::span<float> out) const;
  absl::Status Lookup(Elements keys, const Bags& bags,
                      std::span<float> out) const;

 private:
  explicit Embedding(AnyTable table) : table_(std::move(table)) {}
  AnyTable table_;
};

// The arguments of a Lookup, and the gradient of what it gave.
struct Gradient {
  Elements keys = {};
  std::span<const float> values = {};
  std::optional<Bags> bags = {};
};

// The rules are those of PyTorch for sparse gradients. Row-wise Adagrad keeps
// one sum for a row, of the means of its squared gradients.
enum class OptimizerKind { kSgd, kAdagrad, kRowwiseAdagrad, kSparseAdam };

// These may differ from step to step, and are not stored.
struct StepOptions {
  double learning_rate = 0.01;
  // Goes up the gradient.
  bool maximize = false;
  // By default 1e-10 for the Adagrads, and 1e-8 for Adam.
  std::optional<double> epsilon = {};
  // For the Adagrads.
  double learning_rate_decay = 0;
  double initial_accumulator = 0;
  // For Adam.
  double beta1 = 0.9;
  double beta2 = 0.999;
};

// Trains one embedding. Beside a table NAME it keeps NAME.optimizer, with the
// state of each row, and NAME.steps. A row that expires takes its state along,
// and one that is absent starts afresh. A handle: cheap to copy, and safe to
// use from any threads at once.
class Optimizer {
 public:
  // Opens or creates the two tables, as Store::OpenTable does.
  // INVALID_ARGUMENT, saying what is stored, if they are another optimizer's:
  // to change it, drop NAME.optimizer. FAILED_PRECONDITION if that is there and
  // NAME.steps is not.
  static absl::StatusOr<Optimizer> Open(const Store& store,
                                        const Embedding& embedding,
                                        OptimizerKind kind);

  // Adds to `commit` one step, which counts even if it has no keys. Gradients
  // are summed by key and copied now; rows are read when the commit is applied.
  // INVALID_ARGUMENT, leaving `commit` as it was, for a wrong size or option, a
  // NaN or an infinity. Store::Apply says the same, and changes nothing, if a
  // row or its state would not be finite.
  absl::Status Step(const std::vector<Gradient>& gradients,
                    const StepOptions& options, Commit& commit) const;

  // How many steps have been applied.
  absl::StatusOr<int64_t> Steps() const;

 private:
  Optimizer(OptimizerKind kind, std::vector<AnyTable> tables)
      : kind_(kind), tables_(std::move(tables)) {}
  OptimizerKind kind_;
  std::vector<AnyTable> tables_;  // the rows, their state and the count
};

}  // namespace stowtable

#endif  // STOWTABLE_EMBEDDING_H_
