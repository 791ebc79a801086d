#include "rows/merge.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace stowtable {
namespace {

// A shorter stretch is cheaper to copy than to hand over as a batch of its own.
constexpr size_t kLongStretchBytes = size_t{16} << 10;

class Merge final : public BatchSource {
 public:
  Merge(const Layout& layout, std::vector<BatchSourcePtr> sources,
        OnRepeat on_repeat)
      : on_repeat_(std::move(on_repeat)), gathered_(layout) {
    for (BatchSourcePtr& source : sources)
      layers_.push_back({std::move(source)});
    for (Layer& layer : layers_) moved_.push_back(&layer);
  }

  StatusOr<Batch> Next() override {
    gathered_.Clear();
    while (long_stretch_.size() == 0 && !gathered_.full()) {
      RETURN_IF_ERROR(RejoinHeap());
      if (heap_.empty()) break;
      const Batch stretch = TakeStretch();
      if (stretch.bytes() < kLongStretchBytes) {
        gathered_.Add(stretch);
      } else {
        long_stretch_ = stretch;
      }
    }
    return gathered_.size() > 0 ? gathered_.batch()
                                : std::exchange(long_stretch_, {});
  }

 private:
  struct Layer {
    BatchSourcePtr source;
    BatchReader reader{};
    std::string_view key = {};  // of the reader's row, while it is in the heap
  };

  // Of equal keys the newest comes first, and that layer has the lowest
  // address.
  static bool ComesLater(const Layer* a, const Layer* b) {
    const int order = a->key.compare(b->key);
    return order != 0 ? order > 0 : a > b;
  }

  // This ends the life of the last stretch, whose layer may need a new batch.
  Status RejoinHeap() {
    for (Layer* layer : moved_) {
      if (layer->reader.done())
        RETURN_IF_ERROR(layer->reader.Refill(*layer->source));
      if (layer->reader.done()) continue;
      layer->key = layer->reader.row().key;
      heap_.push_back(layer);
      std::push_heap(heap_.begin(), heap_.end(), ComesLater);
    }
    moved_.clear();
    return OkStatus();
  }

  Layer& Pop() {
    std::pop_heap(heap_.begin(), heap_.end(), ComesLater);
    moved_.push_back(heap_.back());
    heap_.pop_back();
    return *moved_.back();
  }

  // The lowest row, and those after it in its layer that no other layer
  // precedes.
  Batch TakeStretch() {
    Layer& first = Pop();
    std::optional<std::string_view> limit;
    if (!heap_.empty()) limit = heap_.front()->key;
    while (!heap_.empty() && heap_.front()->key == first.key) {
      BatchReader& hidden = Pop().reader;
      if (on_repeat_) on_repeat_(first.reader.row(), hidden.row());
      hidden.Advance();
    }
    return first.reader.TakeBefore(limit);
  }

  const OnRepeat on_repeat_;
  std::vector<Layer> layers_;
  std::vector<Layer*> heap_;
  std::vector<Layer*> moved_;  // out of the heap until their next key is known
  BatchBuffer gathered_;
  Batch long_stretch_;  // comes after `gathered_`
};

}  // namespace

BatchSourcePtr MergeLayers(const Layout& layout,
                           std::vector<BatchSourcePtr> newest_first,
                           OnRepeat on_repeat) {
  if (newest_first.size() == 1) return std::move(newest_first.front());
  return std::make_unique<Merge>(layout, std::move(newest_first),
                                 std::move(on_repeat));
}

BatchSourcePtr MergeLayers(const Layout& layout, BatchSourcePtr newer,
                           BatchSourcePtr older) {
  std::vector<BatchSourcePtr> layers;
  layers.push_back(std::move(newer));
  layers.push_back(std::move(older));
  return MergeLayers(layout, std::move(layers));
}

}  // namespace stowtable
