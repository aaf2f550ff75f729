// TH's apply macros, as plain loops. For a tensor named x, the statement sees x_data, and in the
// DIM forms, where it runs once for each slice along a dimension, x_size and x_stride too.
#ifndef OLD_TH_APPLY_H
#define OLD_TH_APPLY_H

#include "old_th.h"

namespace old_th {

// Visits the elements in row-major order.
template <typename T>
class Elements {
 public:
  Elements(const at::Tensor& self, int64_t count)
      : at(self.data_ptr<T>()), sizes(self.sizes()), strides(self.strides()), index(self.dim()) {
    TORCH_CHECK(self.numel() == count, "inconsistent tensor size: ", self.numel(),
                " elements, not ", count);
  }

  void step() {
    for (int d = sizes.size() - 1; d >= 0; d--) {
      at += strides[d];
      if (++index[d] < sizes[d]) return;
      at -= sizes[d] * strides[d];
      index[d] = 0;
    }
  }

  T* at;

 private:
  at::DimVector sizes, strides, index;
};

// Visits the slices along one dimension, with dimension 0 turning fastest.
class Slices {
 public:
  Slices(const at::Tensor& first, int along)
      : is_done(first.numel() == 0), sizes(first.sizes()), index(first.dim()), along(along) {
    check_dim(first, along);
  }

  template <typename T>
  T* start_in(const at::Tensor& self) const {
    T* start = self.data_ptr<T>();
    for (size_t d = 0; d < index.size(); d++) start += index[d] * self.strides()[d];
    return start;
  }

  void step() {
    for (int d = 0; d < static_cast<int>(index.size()); d++) {
      if (d != along && ++index[d] < sizes[d]) return;
      index[d] = 0;
    }
    is_done = true;
  }

  // Old statements free these coordinates before they raise, so they are given a copy on the heap.
  int64_t* coordinates(int64_t* copy) const {
    if (!copy) copy = static_cast<int64_t*>(std::malloc(index.size() * sizeof(int64_t)));
    std::copy(index.begin(), index.end(), copy);
    return copy;
  }

  int is_done;

 private:
  at::DimVector sizes, index;
  int along;
};

inline void check_slices(const at::Tensor& self, const at::Tensor& other, int along) {
  TORCH_CHECK(dim(self) == dim(other), "inconsistent tensor size: ", self.sizes(), " and ",
              other.sizes());
  for (int d = 0; d < dim(self); d++) {
    TORCH_CHECK(d == along || self.size(d) == other.size(d),
                "inconsistent tensor size: ", self.sizes(), " and ", other.sizes());
  }
}

}  // namespace old_th

// clang-format off
#define OLD_TH_ELEMENTS(T, A) old_th::Elements<T> A##_walk(A, old_th_left);
#define OLD_TH_ELEMENT(T, A) T* A##_data = A##_walk.at; A##_walk.step();
#define OLD_TH_FOR_ELEMENTS(A, WALKS, ELEMENTS, ...)                              \
  {                                                                               \
    int64_t old_th_left = A.numel();                                              \
    WALKS                                                                         \
    for (int TH_TENSOR_APPLY_hasFinished = 0; old_th_left-- && !TH_TENSOR_APPLY_hasFinished;) { \
      ELEMENTS                                                                    \
      __VA_ARGS__                                                                 \
    }                                                                             \
  }

#define OLD_TH_APPLY(T, A, ...)                                                   \
  OLD_TH_FOR_ELEMENTS(A, OLD_TH_ELEMENTS(T, A), OLD_TH_ELEMENT(T, A), __VA_ARGS__)
#define OLD_TH_APPLY2(T, A, U, B, ...)                                            \
  OLD_TH_FOR_ELEMENTS(A, OLD_TH_ELEMENTS(T, A) OLD_TH_ELEMENTS(U, B),             \
                      OLD_TH_ELEMENT(T, A) OLD_TH_ELEMENT(U, B), __VA_ARGS__)
#define OLD_TH_APPLY3(T, A, U, B, V, C, ...)                                      \
  OLD_TH_FOR_ELEMENTS(A, OLD_TH_ELEMENTS(T, A) OLD_TH_ELEMENTS(U, B) OLD_TH_ELEMENTS(V, C), \
                      OLD_TH_ELEMENT(T, A) OLD_TH_ELEMENT(U, B) OLD_TH_ELEMENT(V, C), __VA_ARGS__)

#define OLD_TH_SLICE(T, A)                                                        \
  T* A##_data = old_th_slices.start_in<T>(A);                                     \
  [[maybe_unused]] const int64_t A##_size = A.size(old_th_dim);                   \
  [[maybe_unused]] const int64_t A##_stride = A.stride(old_th_dim);
#define OLD_TH_FOR_SLICES(A, DIM, CHECKS, SLICES, ...)                            \
  {                                                                               \
    const int old_th_dim = (DIM);                                                 \
    old_th::Slices old_th_slices(A, old_th_dim);                                  \
    CHECKS                                                                        \
    int64_t* TH_TENSOR_DIM_APPLY_counter = nullptr;                               \
    int& TH_TENSOR_DIM_APPLY_hasFinished = old_th_slices.is_done;                 \
    [[maybe_unused]] int TH_TENSOR_DIM_APPLY_i;                                   \
    for (; !TH_TENSOR_DIM_APPLY_hasFinished; old_th_slices.step()) {              \
      TH_TENSOR_DIM_APPLY_counter = old_th_slices.coordinates(TH_TENSOR_DIM_APPLY_counter); \
      SLICES                                                                      \
      __VA_ARGS__                                                                 \
    }                                                                             \
    std::free(TH_TENSOR_DIM_APPLY_counter);                                       \
  }

#define OLD_TH_SAME_SLICES(A, B, C, DIM)                                          \
  old_th::check_slices(A, B, DIM); old_th::check_slices(A, C, DIM);
#define OLD_TH_DIM_APPLY(T, A, DIM, ...) OLD_TH_FOR_SLICES(A, DIM, , OLD_TH_SLICE(T, A), __VA_ARGS__)
#define OLD_TH_DIM_APPLY2(T, A, U, B, DIM, ...)                                   \
  OLD_TH_FOR_SLICES(A, DIM, old_th::check_slices(A, B, old_th_dim);,              \
                    OLD_TH_SLICE(T, A) OLD_TH_SLICE(U, B), __VA_ARGS__)
#define OLD_TH_DIM_APPLY3(T, A, U, B, V, C, DIM, CHECK, ...)                      \
  OLD_TH_FOR_SLICES(A, DIM,                                                       \
                    TORCH_CHECK(A.dim() == B.dim() && A.dim() == C.dim(), "inconsistent tensor size"); \
                    CHECK(A, B, C, old_th_dim),                                   \
                    OLD_TH_SLICE(T, A) OLD_TH_SLICE(U, B) OLD_TH_SLICE(V, C), __VA_ARGS__)
// clang-format on

#endif
