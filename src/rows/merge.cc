#include "rows/merge.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace stowtable {
namespace {

// A shorter stretch is cheaper to copy than to hand over as a batch of its own.
constexpr size_t kLongStretchBytes = size_t{16} << 10;

// A layer that has given this many rows in turn is likely to give more.
constexpr size_t kStreak = 8;

class Merge final : public BatchSource {
 public:
  Merge(const Layout& layout, std::vector<BatchSourcePtr> sources,
        OnRepeat on_repeat)
      : on_repeat_(std::move(on_repeat)), gathered_(layout) {
    for (BatchSourcePtr& source : sources)
      layers_.push_back({std::move(source)});
  }

  StatusOr<Batch> Next() override {
    if (long_stretch_.size() > 0) return std::exchange(long_stretch_, {});
    gathered_.Clear();
    RETURN_IF_ERROR(std::exchange(started_, true) ? Reposition(0) : Start());
    while (!heap_.empty()) {
      Layer& first = *heap_.front().layer;
      size_t second = RunnerUp();
      for (; second != 0 && Compare(heap_[0], heap_[second]) == 0;
           second = RunnerUp()) {
        BatchReader& hidden = heap_[second].layer->reader;
        if (on_repeat_) on_repeat_(first.reader.row(), hidden.row());
        hidden.Advance();
        RETURN_IF_ERROR(Reposition(second));
      }
      TakeFrom(first, second);
      if (long_stretch_.size() > 0 || gathered_.full()) break;
      RETURN_IF_ERROR(Reposition(0));
    }
    return gathered_.size() > 0 ? gathered_.batch()
                                : std::exchange(long_stretch_, {});
  }

 private:
  struct Layer {
    BatchSourcePtr source;
    BatchReader reader{};
    std::string_view key = {};  // of the reader's row
    // Whether it has lately given several rows in turn.
    bool gives_stretches = true;
  };
  struct Entry {
    uint64_t prefix;  // of the layer's key, which decides most comparisons
    Layer* layer;
  };

  static int Compare(const Entry& a, const Entry& b) {
    if (a.prefix != b.prefix) return a.prefix < b.prefix ? -1 : 1;
    return CompareAfterPrefix(a.layer->key, b.layer->key);
  }
  // Of equal keys the newest comes first, and that layer has the lowest
  // address.
  static bool ComesFirst(const Entry& a, const Entry& b) {
    if (a.prefix != b.prefix) [[likely]]
      return a.prefix < b.prefix;
    const int order = Compare(a, b);
    return order != 0 ? order < 0 : a.layer < b.layer;
  }
  [[gnu::always_inline]] static Entry EntryOf(Layer& layer) {
    layer.key = layer.reader.row().key;
    return {SortPrefix(layer.key), &layer};
  }

  Status Start() {
    for (Layer& layer : layers_) {
      RETURN_IF_ERROR(layer.reader.Refill(*layer.source));
      if (!layer.reader.done()) heap_.push_back(EntryOf(layer));
    }
    std::ranges::sort(heap_, ComesFirst);
    return OkStatus();
  }

  // Where the second lowest key is in the heap, or 0 if there is only one.
  size_t RunnerUp() const {
    if (heap_.size() <= 2) return heap_.size() - 1;
    return ComesFirst(heap_[2], heap_[1]) ? 2 : 1;
  }

  // For a layer that has moved on. This ends the life of its last stretch.
  [[gnu::always_inline]] Status Reposition(size_t at) {
    if (heap_.empty()) return OkStatus();
    Layer& layer = *heap_[at].layer;
    if (layer.reader.done()) [[unlikely]]
      RETURN_IF_ERROR(layer.reader.Refill(*layer.source));
    const Entry moved = layer.reader.done() ? heap_.back() : EntryOf(layer);
    if (layer.reader.done()) heap_.pop_back();
    const size_t size = heap_.size();
    for (size_t child = 2 * at + 1; child < size; child = 2 * at + 1) {
      child += child + 1 < size && ComesFirst(heap_[child + 1], heap_[child])
                   ? 1
                   : 0;
      if (ComesFirst(moved, heap_[child])) break;
      heap_[std::exchange(at, child)] = heap_[child];
    }
    if (at < size) heap_[at] = moved;
    return OkStatus();
  }

  // Takes the lowest row. After a streak it also takes those after it in its
  // layer that no other layer precedes.
  void TakeFrom(Layer& first, size_t second) {
    streak_ = std::exchange(last_, &first) == &first ? streak_ + 1 : 0;
    if (const Row row = first.reader.row();
        second != 0 && !first.gives_stretches && streak_ < kStreak &&
        row.value.size() < kLongStretchBytes) {
      gathered_.Add(row);
      first.reader.Advance();
      return;
    }
    std::optional<std::string_view> limit;
    if (second != 0) limit = heap_[second].layer->key;
    const Batch stretch = first.reader.TakeBefore(limit);
    first.gives_stretches = stretch.size() >= kStreak;
    if (stretch.bytes() >= kLongStretchBytes ||
        (second == 0 && gathered_.size() == 0)) {
      long_stretch_ = stretch;
    } else {
      gathered_.Add(stretch);
    }
  }

  const OnRepeat on_repeat_;
  std::vector<Layer> layers_;
  // The layers with rows left. Between calls the first has moved on, and has
  // yet to be put in its place.
  std::vector<Entry> heap_;
  bool started_ = false;
  const Layer* last_ = nullptr;
  size_t streak_ = 0;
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
