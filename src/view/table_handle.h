// What stands behind the public handles.

#ifndef STOWTABLE_VIEW_TABLE_HANDLE_H_
#define STOWTABLE_VIEW_TABLE_HANDLE_H_

#include <memory>
#include <utility>

#include "base/status.h"
#include "rows/source.h"
#include "schema/codec.h"
#include "stowtable/any_table.h"

namespace stowtable::internal {

class LiveHandle;

// An AnyTable: a table of an open store, or of a view. Thread-safe.
class TableHandle {
 public:
  explicit TableHandle(TableOptions options)
      : options_(std::move(options)), codec_(options_) {}
  virtual ~TableHandle() = default;

  const TableOptions& options() const { return options_; }
  const Codec& codec() const { return codec_; }

  virtual absl::Status Find(const Column& keys,
                            const Answers& answers) const = 0;
  virtual absl::StatusOr<TableState> State() const = 0;
  // The table as it is now, for a cursor.
  virtual absl::StatusOr<TableSourcePtr> Source() const = 0;
  // Null for a table that cannot be written.
  virtual const LiveHandle* live() const { return nullptr; }

 private:
  const TableOptions options_;
  const Codec codec_;
};

// The way into the private parts of the public classes.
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

#endif  // STOWTABLE_VIEW_TABLE_HANDLE_H_
