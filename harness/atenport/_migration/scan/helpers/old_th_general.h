// What TH had beside its tensors: messages, heap memory, pasted names, and code for each type.
#ifndef OLD_TH_GENERAL_H
#define OLD_TH_GENERAL_H

#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <new>
#include <string>
#include <type_traits>

namespace old_th {

// For a message whose widths, precisions or bases a stream would not keep.
inline std::string format(const char* text, ...) {
  va_list values, again;
  va_start(values, text);
  va_copy(again, values);
  const int length = std::vsnprintf(nullptr, 0, text, values);
  std::string message(length > 0 ? length : 0, '\0');
  std::vsnprintf(message.data(), message.size() + 1, text, again);
  va_end(again);
  va_end(values);
  return message;
}

// Unlike realloc, it raises when memory runs out, and gives null only for zero bytes.
inline void* reallocate(void* pointer, std::ptrdiff_t bytes) {
  if (bytes == 0) {
    std::free(pointer);
    return nullptr;
  }
  if (void* memory = bytes > 0 ? std::realloc(pointer, bytes) : nullptr) return memory;
  throw std::bad_alloc();
}

inline void* allocate(std::ptrdiff_t bytes) {
  return reallocate(nullptr, bytes);
}

inline void release(void* pointer) {
  std::free(pointer);
}

// The type that sums of `real` were kept in.
template <typename real>
using accreal = std::conditional_t<std::is_integral_v<real>, int64_t, double>;

template <typename real, typename... Types>
constexpr bool is_one_of = (std::is_same_v<real, Types> || ...);

// THInf was finite.
template <typename real>
constexpr real largest = std::numeric_limits<real>::max();

}  // namespace old_th

#define OLD_TH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define OLD_TH_MAX(a, b) ((a) > (b) ? (a) : (b))

// Each argument is expanded before it is pasted.
#define OLD_TH_PASTE(a, b, c, d) a##b##c##d
#define OLD_TH_CONCAT_2(a, b) OLD_TH_PASTE(a, b, , )
#define OLD_TH_CONCAT_3(a, b, c) OLD_TH_PASTE(a, b, c, )
#define OLD_TH_CONCAT_4(a, b, c, d) OLD_TH_PASTE(a, b, c, d)

// These compile a function template for the files that see only its declaration.
#define OLD_TH_INSTANTIATE(name, T) template decltype(name<T>) name<T>
#define OLD_TH_INSTANTIATE_FLOATS(name) \
  OLD_TH_INSTANTIATE(name, float);      \
  OLD_TH_INSTANTIATE(name, double)
#define OLD_TH_INSTANTIATE_INTEGERS(name) \
  OLD_TH_INSTANTIATE(name, uint8_t);      \
  OLD_TH_INSTANTIATE(name, int8_t);       \
  OLD_TH_INSTANTIATE(name, int16_t);      \
  OLD_TH_INSTANTIATE(name, int);          \
  OLD_TH_INSTANTIATE(name, int64_t)
#define OLD_TH_INSTANTIATE_ALL(name) \
  OLD_TH_INSTANTIATE_FLOATS(name);   \
  OLD_TH_INSTANTIATE_INTEGERS(name)

#endif
