// What stands behind an AnyTable, and the way into the public classes.

#pragma once

#include <utility>

#include "base/status.h"
#include "rows/source.h"
#include "schema/codec.h"
#include "stowtable/any_table.h"

namespace stowtable::internal {

// A table of a view, as it is here, or of an open store, which overrides more.
// Thread-safe.
class TableHandle {
 public:
  explicit TableHandle(TableOptions options)
      : options_(std::move(options)), codec_(options_) {}
  virtual ~TableHandle() = default;

  const TableOptions& options() const { return options_; }
  const Codec& codec() const { return codec_; }

  // The table as it is now.
  virtual StatusOr<TableSourcePtr> Source() const = 0;

  virtual Status Find(const Column& keys, const Answers& answers) const {
    ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
    return source->Find(keys, answers);
  }
  // A shortcut for one key and a value of fixed width, which may be null. What
  // it leaves unknown is for Find.
  virtual Presence FindOne(std::string_view /*key*/, char* /*value*/) const {
    return Presence::kUnknown;
  }
  virtual StatusOr<int64_t> Size() const {
    ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
    return source->state().rows;
  }
  virtual StatusOr<TableInfo> Info() const {
    ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
    return InfoOf(source->options(), source->state());
  }
  virtual StatusOr<TableStats> Stats() const {
    ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
    return TableStats{.name = options().name(),
                      .rows = source->state().rows,
                      .disk_bytes = source->DiskBytes(),
                      .warm = true};
  }
  // A view has no cache to warm.
  virtual Status WaitUntilWarm(absl::Duration /*timeout*/) const {
    return Source().status();
  }

  // Shorter still, for Table::Get with an integer key, encoded as a word. It is
  // not virtual, as there is one for each width of values.
  using FindWord = Presence (*)(const TableHandle&, uint64_t key, char* value,
                                size_t value_bytes, uint32_t reader);
  FindWord find_word = [](const TableHandle&, uint64_t, char*, size_t,
                          uint32_t) { return Presence::kUnknown; };

 private:
  const TableOptions options_;
  const Codec codec_;
};

// The public classes name this as their friend.
struct Access {
  template <typename Public, typename State>
  static Public Make(State state) {
    return Public(std::move(state));
  }
  static const TableHandle& HandleOf(const AnyTable& table) {
    return *table.handle_;
  }
  template <typename Public>
  static const auto& StateOf(const Public& object) {
    return object.state_;
  }
};

}  // namespace stowtable::internal
