// What the tests of embeddings share.

#pragma once

#include <string>
#include <vector>

#include "api/fixture.h"
#include "stowtable/embedding.h"

namespace stowtable {

using Floats = std::vector<float>;

inline Floats Vectors(const Embedding& embedding, Elements keys) {
  Floats rows(keys.size() * embedding.width());
  EXPECT_OK(embedding.Lookup(keys, rows));
  return rows;
}

template <typename Base>
class WithEmbeddings : public Base {
 protected:
  Embedding OpenRows(const std::string& name, int64_t width,
                     const EmbeddingOptions& options = {},
                     TableOptions table = {}) const {
    table.shared_name = name;
    table.value_shape = {width};
    return Must(Embedding::Open(this->store_, table, options));
  }
  Optimizer Train(const Embedding& rows, OptimizerKind kind) const {
    return Must(Optimizer::Open(this->store_, rows, kind));
  }
  absl::Status Step(const Optimizer& optimizer,
                    const std::vector<Gradient>& gradients,
                    const StepOptions& options = {.learning_rate = 1}) const {
    Commit commit;
    absl::Status status = optimizer.Step(gradients, options, commit);
    return status.ok() ? this->store_.Apply(commit) : status;
  }
  int64_t RowsOf(const std::string& name) const {
    return Must(Must(this->store_.GetTable({"", name})).Size());
  }
};

inline const EmbeddingOptions kZeros = {Initializer::Zeros()};

}  // namespace stowtable
