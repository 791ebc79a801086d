#ifndef STOWTABLE_ROWS_ROW_HEAP_H_
#define STOWTABLE_ROWS_ROW_HEAP_H_

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "rows/source.h"

namespace stowtable {

// Every row of several sources, in key order. Rows with equal keys come in the
// order of their sources.
class RowHeap final : public RowSource {
 public:
  explicit RowHeap(std::vector<RowSourcePtr> sources)
      : sources_(std::move(sources)) {}

  absl::StatusOr<const Row*> Next() override {
    for (; started_ < sources_.size(); ++started_) {
      ASSIGN_OR_RETURN(const Row* row, sources_[started_]->Next());
      if (row != nullptr) Push({row, started_});
    }
    if (current_.row != nullptr) {
      ASSIGN_OR_RETURN(current_.row, sources_[current_.source]->Next());
      if (current_.row != nullptr) {
        // Runs from one source are the usual case, and need no heap work.
        if (heap_.empty() || After(heap_.front(), current_)) {
          return current_.row;
        }
        Push(current_);
      }
    }
    if (heap_.empty()) return nullptr;
    std::pop_heap(heap_.begin(), heap_.end(), After);
    current_ = heap_.back();
    heap_.pop_back();
    return current_.row;
  }

  // Whether a later source also has the key of the row just returned.
  bool KeyRepeats() const {
    return !heap_.empty() && heap_.front().row->key == current_.row->key;
  }

 private:
  struct Head {
    const Row* row = nullptr;
    size_t source = 0;
  };

  static bool After(const Head& a, const Head& b) {
    const int order = a.row->key.compare(b.row->key);
    return order != 0 ? order > 0 : a.source > b.source;
  }
  void Push(const Head& head) {
    heap_.push_back(head);
    std::push_heap(heap_.begin(), heap_.end(), After);
  }

  std::vector<RowSourcePtr> sources_;
  size_t started_ = 0;
  std::vector<Head> heap_;
  Head current_;
};

}  // namespace stowtable

#endif  // STOWTABLE_ROWS_ROW_HEAP_H_
