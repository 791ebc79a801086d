// Reaches every library that stowtable links: prints the rows of a new store,
// after a trip through a snapshot and a compressed JSON file.

#include <stowtable/formats.h>
#include <stowtable/store.h>

int main() {
  const auto store = stowtable::Store::Open("data").value();
  const auto table =
      store.OpenTable<std::string, int64_t>({.shared_name = "a"}).value();
  if (!table.Put("answer", 42).ok()) return 1;
  const auto view =
      stowtable::View::Open(store.WriteSnapshot("a.stow")->path).value();
  stowtable::ExportFile(*view.GetTable({.shared_name = "a"}), "a.jsonl.gz")
      .value();
  stowtable::ImportFiles(store, {.shared_name = "b"}, {"a.jsonl.gz"}).value();
  stowtable::ExportFile(*store.GetTable({.shared_name = "b"}), "-",
                        {.format = stowtable::Format::kJsonl})
      .value();
}
