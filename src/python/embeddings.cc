// Embeddings and their optimizers.

#include <list>

#include "python/calls.h"
#include "python/parts.h"
#include "stowtable/embedding.h"

namespace stowtable::python {
namespace {

using PyEmbedding = Held<Embedding>;
using PyOptimizer = Held<Optimizer>;

// The arguments of a lookup. `bags` is () or (offsets, pooling, weights).
class Request {
 public:
  Request(const Embedding& embedding, nb::handle keys, nb::handle bags)
      : keys_(keys, embedding.table().options().key_dtype) {
    if (nb::len(bags) == 0) return;
    bags_ = {offsets_.emplace(bags[0], false).as<const int64_t>(),
             EnumOf<Pooling>(bags[1]),
             weights_.emplace(bags[2], false).as<const float>()};
  }

  Elements keys() const { return keys_; }
  const std::optional<Bags>& bags() const { return bags_; }

 private:
  Input keys_;
  std::optional<Buffer> offsets_;
  std::optional<Buffer> weights_;
  std::optional<Bags> bags_;
};

Initializer InitializerOf(nb::handle fields) {
  return {EnumOf<Initializer::Kind>(fields[0]),
          static_cast<float>(FloatOf(fields[1])),
          static_cast<float>(FloatOf(fields[2]))};
}

nb::object OpenEmbedding(const Held<Store>& store, nb::handle table,
                         nb::handle fields) {
  TableOptions definition = TableOptionsOf(table);
  definition.mode = EnumOf<OpenMode>(fields["mode"]);
  EmbeddingOptions options = {OptionalOf(fields["initializer"], InitializerOf)};
  if (const nb::object seed = fields["seed"]; !seed.is_none())
    options.seed = nb::cast<uint64_t>(seed);
  return Hold(store.Run(&Embedding::Open, definition, options), store.lease());
}

void EmbeddingLookup(const PyEmbedding& self, nb::handle keys, nb::handle bags,
                     nb::handle values) {
  const Embedding& embedding = self.get();
  const Request request(embedding, keys, bags);
  const Buffer out(values, true);
  Read([&] {
    if (!request.bags())
      return embedding.Lookup(request.keys(), out.as<float>());
    return embedding.Lookup(request.keys(), *request.bags(), out.as<float>());
  });
}

StepOptions StepOptionsOf(nb::handle fields) {
  return {.learning_rate = FloatOf(fields[0]),
          .maximize = BoolOf(fields[1]),
          .epsilon = OptionalOf(fields[2], FloatOf),
          .learning_rate_decay = FloatOf(fields[3]),
          .initial_accumulator = FloatOf(fields[4]),
          .beta1 = FloatOf(fields[5]),
          .beta2 = FloatOf(fields[6])};
}

// `given` holds (keys, bags, values).
void OptimizerStep(const PyOptimizer& self, const PyEmbedding& embedding,
                   nb::handle given, nb::handle fields, Held<Commit>& held) {
  const Optimizer& optimizer = self.get();
  const StepOptions options = StepOptionsOf(fields);
  std::list<Request> requests;
  std::list<Buffer> values;
  std::vector<Gradient> gradients;
  for (const nb::handle gradient : given) {
    const Request& request =
        requests.emplace_back(embedding.get(), gradient[0], gradient[1]);
    gradients.push_back(
        {request.keys(),
         values.emplace_back(gradient[2], false).as<const float>(),
         request.bags()});
  }
  Read([&] {
    return held.Locked([&](Commit& commit) {
      return optimizer.Step(gradients, options, commit);
    });
  });
}

}  // namespace

void BindEmbeddings(nb::module_& module) {
  nb::class_<PyEmbedding>(module, "Embedding")
      .def("table",
           [](const PyEmbedding& self) {
             return Hold(self.get().table(), self.lease());
           })
      .def("lookup", EmbeddingLookup);
  module.def("open_embedding", OpenEmbedding);
  module.def("embedding_from", [](const Held<AnyTable>& table) {
    return Hold(table.Read(&Embedding::From), table.lease());
  });

  nb::class_<PyOptimizer>(module, "Optimizer")
      .def("step", OptimizerStep)
      .def("steps", [](const PyOptimizer& self) {
        return self.Read(&Optimizer::Steps);
      });
  module.def("open_optimizer", [](const Held<Store>& store,
                                  const PyEmbedding& embedding, int kind) {
    return Hold(store.Run(&Optimizer::Open, embedding.get(),
                          static_cast<OptimizerKind>(kind)),
                store.lease());
  });
}

}  // namespace stowtable::python
