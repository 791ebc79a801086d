#include "storage/journal_sketch.h"

#include <algorithm>
#include <utility>

#include "base/bloom.h"
#include "base/hash.h"

namespace stowtable {

void JournalSketch::Add(const Record& record) {
  constexpr size_t kStretchBytes = size_t{256} << 10;
  if (!open_after_) open_after_ = last_;
  last_ = record.header.state.position;
  for (size_t i = 0; i < record.batch.size(); ++i)
    hashes_.push_back(Hash(record.batch[i].key));
  open_bytes_ += record.encoded.bytes.size();
  if (open_bytes_ >= kStretchBytes) Finish();
}

void JournalSketch::Finish() {
  if (!open_after_) return;
  stretches_.push_back(
      {*open_after_, last_, BuildBloom(hashes_, /*bits_per_key=*/24)});
  open_after_.reset();
  hashes_.clear();
  open_bytes_ = 0;
}

StatusOr<std::optional<JournalLayers>> JournalSketch::LayersFor(
    const StoredTable& table, const Column& keys) const {
  // More would get through most filters.
  constexpr size_t kMostKeys = 256;
  const size_t budget = stretches_.size() / 2;
  // Asking the filters counts as reading one stretch.
  if (keys.size() > kMostKeys || ++stretches_read_ > budget)
    return std::nullopt;
  std::vector<std::pair<BloomKey, std::string_view>> left(keys.size());
  for (size_t i = 0; i < keys.size(); ++i)
    left[i] = {BloomKey::Of(Hash(keys[i])), keys[i]};
  JournalLayers layers;
  for (auto stretch = stretches_.rbegin(); stretch != stretches_.rend();
       ++stretch) {
    const auto passes = [&](const auto& key) {
      return key.first.MayBeIn(stretch->filter);
    };
    if (std::ranges::none_of(left, passes)) continue;
    if (++stretches_read_ > budget) return std::nullopt;
    ASSIGN_OR_RETURN(const JournalLayerPtr layer,
                     ReadLayer(table, {}, stretch->after, stretch->last));
    const auto is_found = [&](const auto& key) {
      return layer->rows.Find(key.second).has_value();
    };
    if (std::erase_if(left, is_found) > 0) layers.push_back(layer);
  }
  std::ranges::reverse(layers);
  return layers;
}

}  // namespace stowtable
