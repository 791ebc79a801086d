// Reading a family's rows alone, without the journal on top. A null snapshot
// means now.

#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/interrupt.h"
#include "rows/batch.h"
#include "rows/source.h"
#include "storage/catalog.h"

namespace stowtable {

// How many rows can be fetched together without taking much more memory than
// the answers will. `keeps_strings` is whether the caller keeps string values
// anyway.
size_t RowsPerLookup(const Layout& layout, bool keeps_strings);

// Looks up the keys at `positions`, sets the answers of those that are there,
// and calls `found`, in key order. `holding` is what the caller
// holds.
Status FindFoldedRows(
    const StoredTable& table, const RocksSnapshot& snapshot, const Column& keys,
    std::span<const uint32_t> positions, const Answers& answers,
    Holding holding,
    absl::FunctionRef<void(const Row&)> found = [](const Row&) {});

// Replaces `out` with about a megabyte of rows from the key `from` on, and
// moves `from` past them. `out` is empty at the end.
Status ReadFoldedRows(const StoredTable& table, const RocksSnapshot& snapshot,
                      std::string& from, BatchBuffer& out);

}  // namespace stowtable
