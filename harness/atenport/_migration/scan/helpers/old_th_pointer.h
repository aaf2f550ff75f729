// For the bindings: what cffi took for a pointer to numbers.
#ifndef OLD_TH_POINTER_H
#define OLD_TH_POINTER_H

#include <torch/extension.h>

#include <vector>

namespace old_th {

// None is null, a list or a tuple is copied, and cffi's own pointers are passed on.
template <typename T>
class Pointer {
 public:
  explicit Pointer(const pybind11::object& given) {
    if (pybind11::isinstance<pybind11::list>(given) ||
        pybind11::isinstance<pybind11::tuple>(given)) {
      numbers = given.cast<std::vector<T>>();
      address = numbers.data();
    } else if (!given.is_none()) {
      const pybind11::object owner = pybind11::type::of(given).attr("__module__");
      TORCH_CHECK_TYPE(owner.cast<std::string>() == "_cffi_backend", "expected a list of numbers");
      const pybind11::object ffi = pybind11::module_::import("cffi").attr("FFI")();
      const pybind11::int_ number(ffi.attr("cast")("uintptr_t", given));
      address = reinterpret_cast<T*>(number.cast<uintptr_t>());
    }
  }

  T* get() const { return address; }

 private:
  std::vector<T> numbers;
  T* address = nullptr;
};

}  // namespace old_th

#endif
