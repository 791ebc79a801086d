#include <cstdlib>
#include <new>

#include "api/fixture.h"

namespace {
thread_local size_t allocations = 0;

void* Allocate(size_t size) {
  ++allocations;
  return std::malloc(size == 0 ? 1 : size);
}
}  // namespace

// Out of line, or GCC takes free for the wrong partner of new.
[[gnu::noinline]] void* operator new(size_t size) {
  void* memory = Allocate(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return Allocate(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}
void operator delete(void* memory, size_t /*size*/) noexcept {
  operator delete(memory);
}

namespace stowtable {
namespace {

using Allocation = StoreTest;

TEST_F(Allocation, FindingOneResidentKeyNeedsNone) {
  const IntTable numbers = OpenInts("n", {.value_shape = {16}});
  const auto words =
      Must(store_.OpenTable<std::string, float>({.shared_name = "w"}));
  const std::string word(200, 'w');
  const size_t at_start = allocations;
  ASSERT_OK(numbers.Put(1, Range(0, 16)));
  ASSERT_OK(words.Put(word, 2.5F));
  ASSERT_GT(allocations, at_start) << "the counter does not count";
  ASSERT_OK(numbers.WaitUntilWarm());
  ASSERT_OK(words.WaitUntilWarm());

  Ints out(16);
  const size_t before = allocations;
  const bool right =
      numbers.Find(2, -1, out).ok() && out[15] == -1 &&
      Must(numbers.Get(1, out)) && out[15] == 15 && Must(numbers.Contains(1)) &&
      Must(words.Get(word)) == 2.5F && !Must(words.Contains("absent"));
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(right);
}

}  // namespace
}  // namespace stowtable
