// The embeddings and optimizers of c.h.

#include "stowtable/embedding.h"

#include <list>

#include "c/handles.h"

// NOLINTBEGIN(readability-identifier-naming): c.h chose these names.
struct stowtable_embedding_options
    : stowtable::bindings::Built<stowtable::EmbeddingOptions> {};
struct stowtable_step_options
    : stowtable::bindings::Built<stowtable::StepOptions> {};
struct stowtable_embedding {
  stowtable::Embedding value;
};
struct stowtable_optimizer {
  stowtable::Optimizer value;
};
// NOLINTEND(readability-identifier-naming)

namespace stowtable::bindings {
namespace {

Bags BagsOf(const stowtable_bags& bags, stowtable_elements keys) {
  return {SpanOf(bags.offsets, bags.size),
          EnumOf(bags.pooling, Pooling::kMean, "pooling"),
          {bags.weights, bags.weights == nullptr ? 0 : keys.size}};
}

}  // namespace

extern "C" {

stowtable_error* stowtable_embedding_options_new(
    stowtable_embedding_options** options) {
  return New(options);
}

void stowtable_embedding_options_free(stowtable_embedding_options* options) {
  delete options;
}

void stowtable_embedding_options_set_initializer(
    stowtable_embedding_options* options, int kind, float first, float second) {
  Edit(options, [&](EmbeddingOptions& value) {
    value.initializer = {
        EnumOf(kind, Initializer::Kind::kNormal, "kind of initializer"), first,
        second};
  });
}

void stowtable_embedding_options_set_seed(stowtable_embedding_options* options,
                                          uint64_t seed) {
  Edit(options, [&](EmbeddingOptions& value) { value.seed = seed; });
}

stowtable_error* stowtable_embedding_open(
    const stowtable_store* store, const stowtable_table_options* table,
    const stowtable_embedding_options* options,
    stowtable_embedding** embedding) {
  return Give(embedding, [&] {
    return Embedding::Open(StoreOf(store), ValueOf(&Need(table)),
                           ValueOf(options));
  });
}

stowtable_error* stowtable_embedding_from(const stowtable_table* table,
                                          stowtable_embedding** embedding) {
  return Give(embedding, [&] { return Embedding::From(Need(table).value); });
}

stowtable_error* stowtable_embedding_table(const stowtable_embedding* embedding,
                                           stowtable_table** table) {
  return Give(table, [&]() -> absl::StatusOr<AnyTable> {
    return Need(embedding).value.table();
  });
}

stowtable_error* stowtable_embedding_lookup(
    const stowtable_embedding* embedding, stowtable_elements keys,
    const stowtable_bags* bags, float* values, size_t size) {
  return Guard([&] {
    const Embedding& rows = Need(embedding).value;
    const std::span<float> out = SpanOf(values, size);
    if (bags == nullptr) return rows.Lookup(Input(keys), out);
    return rows.Lookup(Input(keys), BagsOf(*bags, keys), out);
  });
}

void stowtable_embedding_free(stowtable_embedding* embedding) {
  delete embedding;
}

stowtable_error* stowtable_optimizer_open(const stowtable_store* store,
                                          const stowtable_embedding* embedding,
                                          int kind,
                                          stowtable_optimizer** optimizer) {
  return Give(optimizer, [&] {
    return Optimizer::Open(
        StoreOf(store), Need(embedding).value,
        EnumOf(kind, OptimizerKind::kSparseAdam, "kind of optimizer"));
  });
}

stowtable_error* stowtable_optimizer_steps(const stowtable_optimizer* optimizer,
                                           int64_t* steps) {
  return Guard([&]() -> absl::Status {
    ASSIGN_OR_RETURN(Need(steps), Need(optimizer).value.Steps());
    return absl::OkStatus();
  });
}

void stowtable_optimizer_free(stowtable_optimizer* optimizer) {
  delete optimizer;
}

stowtable_error* stowtable_step_options_new(stowtable_step_options** options) {
  return New(options);
}

void stowtable_step_options_free(stowtable_step_options* options) {
  delete options;
}

void stowtable_step_options_set_learning_rate(stowtable_step_options* options,
                                              double rate) {
  Edit(options, [&](StepOptions& value) { value.learning_rate = rate; });
}

void stowtable_step_options_set_maximize(stowtable_step_options* options,
                                         int maximize) {
  Edit(options, [&](StepOptions& value) { value.maximize = maximize != 0; });
}

void stowtable_step_options_set_epsilon(stowtable_step_options* options,
                                        double epsilon) {
  Edit(options, [&](StepOptions& value) { value.epsilon = epsilon; });
}

void stowtable_step_options_set_adagrad(stowtable_step_options* options,
                                        double learning_rate_decay,
                                        double initial_accumulator) {
  Edit(options, [&](StepOptions& value) {
    value.learning_rate_decay = learning_rate_decay;
    value.initial_accumulator = initial_accumulator;
  });
}

void stowtable_step_options_set_betas(stowtable_step_options* options,
                                      double beta1, double beta2) {
  Edit(options, [&](StepOptions& value) {
    value.beta1 = beta1;
    value.beta2 = beta2;
  });
}

void stowtable_commit_step(stowtable_commit* commit,
                           const stowtable_optimizer* optimizer,
                           const stowtable_gradient* gradients, size_t count,
                           const stowtable_step_options* options) {
  if (commit == nullptr || commit->error != nullptr) return;
  commit->error = Guard([&] {
    std::list<Input> keys;
    std::vector<Gradient> terms;
    for (const stowtable_gradient& given : SpanOf(gradients, count)) {
      terms.push_back(
          {keys.emplace_back(given.keys), SpanOf(given.values, given.size)});
      if (given.bags != nullptr)
        terms.back().bags = BagsOf(*given.bags, given.keys);
    }
    return Need(optimizer).value.Step(terms, ValueOf(options), commit->value);
  });
}

}  // extern "C"
}  // namespace stowtable::bindings
