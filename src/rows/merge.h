// The one merge of layers, for views, folds, the sorter and snapshot chains.

#ifndef STOWTABLE_ROWS_MERGE_H_
#define STOWTABLE_ROWS_MERGE_H_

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

#endif  // STOWTABLE_ROWS_MERGE_H_
