#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace stowtable::internal {

// A shared_ptr that threads read and replace without ever waiting. The standard
// atomic one has a lock inside, which fork() can copy while it is held. Here
// the worst that a fork can do is to leak a few bytes for each replacement.
template <typename T>
class Published {
 public:
  using Pointer = std::shared_ptr<const T>;

  explicit Published(const Pointer& value) : head_(new Node{value, value}) {}
  Published(const Published&) = delete;
  Published& operator=(const Published&) = delete;
  ~Published() { DeleteFrom(head_); }

  Pointer Get() const {
    Pointer value;
    ++visitors_;
    // Fails only if that node has just been replaced.
    while (value == nullptr) value = head_.load()->value.lock();
    --visitors_;
    return value;
  }

  // False, changing nothing, if the value is no longer `expected`.
  bool Replace(const Pointer& expected, const Pointer& value) {
    std::unique_ptr<Node> node(new Node{value, value});
    ++visitors_;
    Node* old = node->older = head_;
    const bool replaced = old->value.lock() == expected &&
                          head_.compare_exchange_strong(old, node.get());
    if (replaced) {
      Node* const head = node.release();
      old->owner.reset();
      // Whoever arrives from now on cannot reach the older nodes.
      if (visitors_ == 1) DeleteFrom(std::exchange(head->older, nullptr));
    }
    --visitors_;
    return replaced;
  }

 private:
  struct Node {
    const std::weak_ptr<const T> value;
    Pointer owner;  // touched only by the thread that replaces this node
    Node* older = nullptr;
  };

  static void DeleteFrom(Node* node) {
    while (node != nullptr) delete std::exchange(node, node->older);
  }

  std::atomic<Node*> head_;
  mutable std::atomic<int> visitors_ = 0;
};

}  // namespace stowtable::internal
