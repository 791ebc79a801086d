#pragma once

#include "write/draft.h"

namespace stowtable::internal {

// The arguments of one write, checked and encoded.
struct EncodedRows {
  // Without values, the write is a removal.
  Status Encode(const Codec& codec, Elements given_keys,
                const Elements* given_values) {
    removes = given_values == nullptr;
    if (!removes) {
      ASSIGN_OR_RETURN(const size_t rows,
                       codec.CountRows(given_keys, *given_values));
      RETURN_IF_ERROR(codec.EncodeValues(*given_values, rows, values));
    }
    if (values.column().bytes() <= kMaxBatchBytes) {
      RETURN_IF_ERROR(codec.EncodeKeys(given_keys, keys));
    }
    if (bytes() <= kMaxBatchBytes) return OkStatus();
    return BatchTooLarge();
  }
  size_t size() const { return keys.column().size(); }
  size_t bytes() const {
    return keys.column().bytes() + values.column().bytes();
  }
  Batch batch() const {
    return removes ? Batch{.removals = keys.column()}
                   : Batch{keys.column(), values.column()};
  }

  Encoded keys;
  Encoded values;
  bool removes = false;
};

}  // namespace stowtable::internal
