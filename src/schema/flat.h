// What every reader and writer of a FlatBuffer needs.

#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string_view>

namespace stowtable::flat {

using Builder = flatbuffers::FlatBufferBuilder;

// Null unless `bytes`, which must be 8-byte aligned, are a well-formed T. The
// verifier holds structs only to 4-byte alignment, so copy them out with Load.
template <typename T>
const T* Root(std::string_view bytes) {
  // The verifier would assert.
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return nullptr;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 bytes.size());
  if (!verifier.VerifyBuffer<T>(nullptr)) return nullptr;
  return flatbuffers::GetRoot<T>(bytes.data());
}

// The result lies in the builder's memory.
template <typename T>
std::string_view Finish(Builder& builder, flatbuffers::Offset<T> root) {
  builder.Finish(root);
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()),
          builder.GetSize()};
}

inline auto AddBytes(Builder& builder, std::string_view bytes) {
  return builder.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()),
                              bytes.size());
}

inline std::string_view Bytes(const flatbuffers::Vector<uint8_t>* vector) {
  if (vector == nullptr) return {};
  return {reinterpret_cast<const char*>(vector->data()), vector->size()};
}

}  // namespace stowtable::flat
