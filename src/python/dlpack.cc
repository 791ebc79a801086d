// Other libraries' tensors as NumPy arrays over the same memory. NumPy's own
// from_dlpack refuses bfloat16.

#include <nanobind/ndarray.h>

#include <vector>

#include "python/calls.h"
#include "python/parts.h"

namespace stowtable::python {
namespace {

// Returns (the array, whether its uint16 elements stand for bfloat16).
template <typename... Access>
nb::object ArrayOver(nb::ndarray<nb::device::cpu, Access...> tensor) {
  // Such as one that wraps others. NumPy would take the null for a request to
  // allocate.
  if (tensor.data() == nullptr && tensor.size() > 0)
    throw nb::value_error("the tensor has no memory of its own");
  const bool is_bfloat16 =
      tensor.dtype() ==
      nb::dlpack::dtype{static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat),
                        16, 1};
  const std::vector<size_t> shape(tensor.shape_ptr(),
                                  tensor.shape_ptr() + tensor.ndim());
  // The owner gives the tensor back to its library when the array goes.
  using Tensor = decltype(tensor);
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept {
    delete static_cast<Tensor*>(held);
  });
  const nb::ndarray<nb::numpy, Access...> array(
      tensor.data(), shape.size(), shape.data(), owner, tensor.stride_ptr(),
      is_bfloat16 ? nb::dtype<uint16_t>() : tensor.dtype());
  return nb::make_tuple(nb::cast(array, nb::rv_policy::reference), is_bfloat16);
}

}  // namespace

void BindDlpack(nb::module_& module) {
  module.def("from_dlpack", [](nb::handle capsule, bool writable) {
    using Writable = nb::ndarray<nb::device::cpu>;
    using Readable = nb::ndarray<nb::device::cpu, nb::ro>;
    return writable ? ArrayOver(nb::cast<Writable>(capsule, false))
                    : ArrayOver(nb::cast<Readable>(capsule, false));
  });
}

}  // namespace stowtable::python
