// Opens a store in ./data, writes two rows, reads a batch, and takes a
// snapshot.

#include <stowtable/store.h>

#include <iostream>
#include <vector>

#include "check.h"

int main() {
  auto store = Check(stowtable::Store::Open("data"));
  auto users = Check(store.OpenTable<int64_t, float>(
      {.container = "ranking", .shared_name = "users", .value_shape = {2}}));

  // On disk by the time it returns.
  Check(users.Insert({7, 42}, {0.5F, 1.5F, 2.5F, 3.5F}));

  std::vector<float> values(4);
  Check(users.Find({42, 99}, /*default_value=*/-1.0F, values));
  for (const float value : values) std::cout << value << "\n";  // 2.5 3.5 -1 -1

  Check(store.WriteSnapshot("monday.stow"));
}
