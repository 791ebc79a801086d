// Small conveniences for the records of schemas/store.fbs.

#ifndef STOWTABLE_SCHEMA_FLAT_H_
#define STOWTABLE_SCHEMA_FLAT_H_

#include <cstring>
#include <string>
#include <string_view>

#include "schema/definition.h"
#include "store_generated.h"

namespace stowtable::flat {

// Null if `bytes` are not a T. Takes a string because its memory is aligned.
template <typename T>
const T* Root(const std::string& bytes) {
  if (bytes.size() >= kMaxBatchBytes) return nullptr;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 bytes.size());
  if (!verifier.VerifyBuffer<T>(nullptr)) return nullptr;
  return flatbuffers::GetRoot<T>(bytes.data());
}

template <typename T>
std::string Finish(flatbuffers::FlatBufferBuilder& builder,
                   flatbuffers::Offset<T> root) {
  builder.Finish(root);
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()),
          builder.GetSize()};
}

inline auto AddBytes(flatbuffers::FlatBufferBuilder& builder,
                     std::string_view bytes) {
  return builder.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()),
                              bytes.size());
}

inline std::string Bytes(const flatbuffers::Vector<uint8_t>* vector) {
  if (vector == nullptr) return {};
  return {reinterpret_cast<const char*>(vector->data()), vector->size()};
}

inline fb::State FromState(const TableState& state) {
  return {state.position.generation,
          state.position.number,
          state.position.chain,
          state.rows,
          state.counter,
          state.written_micros};
}

inline TableState ToState(const fb::State& state) {
  return {{state.generation(), state.number(), state.chain()},
          state.rows(),
          state.counter(),
          state.written_micros()};
}

}  // namespace stowtable::flat

#endif  // STOWTABLE_SCHEMA_FLAT_H_
