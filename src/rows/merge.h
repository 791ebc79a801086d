// The one merge of layers, for views, folds, the sorter and snapshot chains.

#pragma once

#include <functional>
#include <vector>

#include "rows/source.h"

namespace stowtable {

// Hears of each row that is dropped because another has its key.
using OnRepeat = std::function<void(const Row& kept, const Row& dropped)>;

// One row for each key of any layer, from the first layer that has the key.
// Removals come through like any other row. Where layers do not overlap, their
// rows are passed on without being copied.
BatchSourcePtr MergeLayers(const Layout& layout,
                           std::vector<BatchSourcePtr> newest_first,
                           OnRepeat on_repeat = nullptr);
BatchSourcePtr MergeLayers(const Layout& layout, BatchSourcePtr newer,
                           BatchSourcePtr older);

}  // namespace stowtable
