// Makes a library of registered ops a Python module, with nothing but Python's limited API.
#pragma once

#if !defined(Py_LIMITED_API) && !defined(Py_PYTHON_H)
#define Py_LIMITED_API 0x030A0000
#endif
#include <Python.h>

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

// Defines the module `name`. Importing it registers the ops, and then runs `source` in it.
#define PYTHON_MODULE(name, source) PYTHON_MODULE_NAMED(name, source)
#define PYTHON_MODULE_NAMED(name, source)                                   \
  PyMODINIT_FUNC PyInit_##name() {                                          \
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, #name, {}, -1}; \
    return python_module::create(&definition, source);                      \
  }

namespace python_module {

inline PyObject* create(PyModuleDef* definition, const char* source) {
  PyObject* module = PyModule_Create(definition);
  if (!module) return nullptr;
  PyObject* names = PyModule_GetDict(module);
  PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins());
  PyObject* code = Py_CompileString(source, "<python module>", Py_file_input);
  PyObject* result = code ? PyEval_EvalCode(code, names, names) : nullptr;
  Py_DecRef(code);
  Py_DecRef(result ? result : module);
  return result ? module : nullptr;
}

//: Op
// The dispatcher's integers and floats are 64 bits wide. `Wide<T>` converts T to and from its
// types.
template <typename T, typename = void>
struct Wide {
  using type = T;
  static T in(T value) { return value; }
  static T out(T value) { return value; }
};

template <typename T>
using wide_t = typename Wide<std::decay_t<T>>::type;

template <typename T>
struct Wide<T, std::enable_if_t<std::is_arithmetic_v<T> && !std::is_same_v<T, bool>>> {
  using type = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  static T in(type value) {
    if (std::is_integral_v<T> &&
        (type(T(value)) != value || (std::is_unsigned_v<T> && value < 0))) {
      throw std::out_of_range(std::to_string(value) + " does not fit its argument");
    }
    return T(value);
  }
  static type out(T value) { return value; }
};

//: Op char string string_view
#ifdef TORCH_TARGET_VERSION
// Takes the place of std::string, which torch's own conversion leaks on every call.
struct Text {
  Text(const std::string& value) { torch_new_string_handle(value.data(), value.size(), &handle); }
  operator std::string() const {
    const char* data;
    size_t length;
    torch_string_c_str(handle, &data);
    torch_string_length(handle, &length);
    const std::string value(data, length);
    torch_delete_string(handle);
    return value;
  }
  StringHandle handle;
};
#else
using Text = std::string;
#endif

template <>
struct Wide<std::string> {
  using type = Text;
  static std::string in(const Text& value) { return value; }
  static Text out(const std::string& value) { return value; }
};

//: Op char string_view
template <typename T>
struct Wide<
    T, std::enable_if_t<std::is_same_v<T, const char*> || std::is_same_v<T, std::string_view>>> {
  using type = Text;
  struct Owner {
    operator T() const { return value.c_str(); }
    std::string value;
  };
  static Owner in(const Text& value) { return {value}; }
  static Text out(T value) { return std::string(value); }
};

//: Op optional
template <typename T>
struct Wide<std::optional<T>> {
  using type = std::optional<wide_t<T>>;
  static std::optional<T> in(const type& value) {
    return value ? std::optional<T>(Wide<T>::in(*value)) : std::nullopt;
  }
  static type out(const std::optional<T>& value) { return value; }
};

//: Op vector
template <typename T>
struct Wide<std::vector<T>> {
  using type = std::vector<wide_t<T>>;
  static std::vector<T> in(const type& values) {
    std::vector<T> narrow;
    for (const auto& value : values) narrow.push_back(Wide<T>::in(value));
    return narrow;
  }
  static type out(const std::vector<T>& values) { return type(values.begin(), values.end()); }
};

//: Op array
template <typename T, size_t N>
struct Wide<std::array<T, N>> {
  using type = std::vector<wide_t<T>>;
  static std::array<T, N> in(const type& values) {
    if (values.size() != N) throw std::length_error("expected " + std::to_string(N) + " items");
    std::array<T, N> narrow;
    for (size_t i = 0; i < N; i++) narrow[i] = Wide<T>::in(values[i]);
    return narrow;
  }
  static type out(const std::array<T, N>& values) { return type(values.begin(), values.end()); }
};

//: Op tuple pair
// A tuple comes in as a list, since its items are of one type. It goes out as several results.
template <template <typename...> class Tuple, typename First, typename... Rest>
struct Wide<Tuple<First, Rest...>,
            std::void_t<decltype(std::get<0>(std::declval<Tuple<First, Rest...>>()))>> {
  using type = std::vector<wide_t<First>>;
  static Tuple<First, Rest...> in(const type& values) {
    if (values.size() != 1 + sizeof...(Rest))
      throw std::length_error("a tuple has the wrong length");
    auto next = values.begin();
    return {Wide<First>::in(*next++), Wide<Rest>::in(*next++)...};
  }
  static std::tuple<wide_t<First>, wide_t<Rest>...> out(const Tuple<First, Rest...>& values) {
    return values;
  }
};

//: Op
// A function with the dispatcher's types in place of its own.
template <auto F>
struct Op;

template <typename R, typename... A, R (*F)(A...)>
struct Op<F> {
  static auto call(wide_t<A>... arguments) {
    auto own = std::make_tuple(Wide<std::decay_t<A>>::in(arguments)...);
    if constexpr (std::is_void_v<R>) {
      std::apply(F, own);
    } else {
      return Wide<std::decay_t<R>>::out(std::apply(F, own));
    }
  }

  // torch.compile takes no op that both writes a tensor and returns a number.
  static void without_result(wide_t<A>... arguments) { call(arguments...); }
};

//: always
}  // namespace python_module
