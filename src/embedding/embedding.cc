#include "stowtable/embedding.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/hash.h"
#include "embedding/bags.h"
#include "embedding/initial_values.h"
#include "embedding/tables.h"
#include "schema/definition.h"

namespace stowtable {
namespace embedding {
namespace {

Status CheckEmbeddingType(const TableOptions& table) {
  if (table.key_shape.empty() && table.value_dtype == DType::kFloat32 &&
      table.value_shape.size() == 1 && table.value_shape[0] > 0 &&
      table.space == Namespace::kTables) {
    return OkStatus();
  }
  return Invalid(
      "an embedding maps scalar keys to vectors of float32, but {} is {}",
      Describe(table.name()), DescribeType(table));
}

// What `given` and the table's attributes come to together.
StatusOr<InitialValues> Agree(const TableOptions& table,
                              const EmbeddingOptions& given) {
  ASSIGN_OR_RETURN(const auto stored, InitialValues::Stored(table));
  const InitialValues agreed{
      stored.initializer.value_or(
          given.initializer.value_or(Initializer::Normal())),
      stored.seed.value_or(given.seed.value_or(Hash(table.shared_name)))};
  if (given.initializer && given.initializer != agreed.initializer) {
    return Invalid("{} has the initializer \"{}\", not \"{}\"",
                   Describe(table.name()), InitializerText(agreed.initializer),
                   InitializerText(*given.initializer));
  }
  if (given.seed && given.seed != agreed.seed) {
    return Invalid("{} has the seed {}, not {}", Describe(table.name()),
                   agreed.seed, *given.seed);
  }
  return agreed;
}

StatusOr<AnyTable> OpenRows(const Store& store, TableOptions wanted,
                            const EmbeddingOptions& options) {
  if (wanted.is_private) return Invalid("an embedding cannot be private");
  RETURN_IF_ERROR(CheckDefinition(wanted).status());
  RETURN_IF_ERROR(CheckEmbeddingType(wanted));
  if (options.initializer)
    RETURN_IF_ERROR(CheckInitializer(*options.initializer));

  const auto lock = LockOpening();
  ASSIGN_OR_RETURN(const auto stored, DefinitionOf(store, wanted.name()));
  if (stored) RETURN_IF_ERROR(CheckSameShard(*stored, wanted));
  ASSIGN_OR_RETURN(const auto initial, Agree(stored.value_or(wanted), options));
  TableChanges changes;
  for (const auto& [name, value] : initial.ToAttributes()) {
    wanted.attributes[name] = value;
    if (stored && !stored->attributes.contains(name))
      changes.attributes[name] = value;
  }
  if (!stored && wanted.mode != OpenMode::kMustExist) {
    RETURN_IF_ERROR(DropLeftover(store, StateName(wanted)));
    RETURN_IF_ERROR(DropLeftover(store, StepsName(wanted)));
  }
  ASSIGN_OR_RETURN(AnyTable table, store.OpenTable(wanted));
  if (changes.attributes.empty()) return table;
  RETURN_IF_ERROR(store.AlterTable(wanted.name(), changes));
  return store.OpenTable(wanted);
}

}  // namespace
}  // namespace embedding

StatusOr<Embedding> Embedding::Open(const Store& store,
                                    const TableOptions& table,
                                    const EmbeddingOptions& options) {
  return CatchAsStatus([&]() -> StatusOr<Embedding> {
    ASSIGN_OR_RETURN(AnyTable rows, embedding::OpenRows(store, table, options));
    return Embedding(std::move(rows));
  });
}

StatusOr<Embedding> Embedding::From(const AnyTable& table) {
  return CatchAsStatus([&]() -> StatusOr<Embedding> {
    RETURN_IF_ERROR(embedding::CheckEmbeddingType(table.options()));
    RETURN_IF_ERROR(embedding::InitialValues::Stored(table.options()).status());
    return Embedding(table);
  });
}

Status Embedding::Lookup(Elements keys, std::span<float> out) const {
  return CatchAsStatus([&] {
    std::vector<uint8_t> found(keys.size());
    RETURN_IF_ERROR(table_.Find(keys, std::array{0.0F}, out, found));
    return embedding::FillAbsent(table_, keys, found, out);
  });
}

Status Embedding::Lookup(Elements keys, const Bags& bags,
                         std::span<float> out) const {
  return CatchAsStatus([&] {
    const size_t size = width();
    RETURN_IF_ERROR(embedding::CheckBags(bags, keys.size()));
    if (out.size() != bags.offsets.size() * size) {
      return Invalid("{} bags need room for {} floats, not {}",
                     bags.offsets.size(), bags.offsets.size() * size,
                     out.size());
    }
    // All at once, so that every bag is of one step.
    const embedding::Floats room(keys.size() * size);
    const std::span<float> rows = room.span();
    RETURN_IF_ERROR(Lookup(keys, rows));
    std::ranges::fill(out, 0.0F);
    embedding::ForEachMember(
        bags, keys.size(), [&](size_t bag, size_t i, float factor) {
          embedding::AddScaled(factor, &rows[i * size],
                               out.subspan(bag * size, size));
        });
    return OkStatus();
  });
}

}  // namespace stowtable
