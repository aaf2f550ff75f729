// From PyTorch 1.0 on, TH was C++ and asked a tensor through members: t->size(d), t->data<T>().
// Earlier code reads fields: t->size[d]. In C++ a typed tensor answers to both, with C's layout.
#pragma once

#include "THRawTensor.h"

#ifdef __cplusplus
TH_BEGIN_CPP
#include <vector>

struct THExtents {
  int64_t* values;

  operator int64_t*() const { return values; }
  int64_t operator()(int64_t dim) const { return values[dim]; }
};

#define TH_TENSOR_MEMBERS(Storage)                          \
  TH_TENSOR_FIELDS(THExtents, Storage)                      \
  int64_t dim() const {                                     \
    return nDimension;                                      \
  }                                                         \
  int64_t numel() const {                                   \
    return THRawTensor_nElement(TH_RAW(this));              \
  }                                                         \
  bool is_empty() const {                                   \
    return numel() == 0;                                    \
  }                                                         \
  bool is_contiguous() const {                              \
    return THRawTensor_isContiguous(TH_RAW(this));          \
  }                                                         \
  int64_t storage_offset() const {                          \
    return storageOffset;                                   \
  }                                                         \
  void set_size(int64_t dim, int64_t value) {               \
    size[dim] = value;                                      \
  }                                                         \
  void set_stride(int64_t dim, int64_t value) {             \
    stride[dim] = value;                                    \
  }                                                         \
  std::vector<int64_t> sizes() const {                      \
    return {size.values, size.values + nDimension};         \
  }                                                         \
  std::vector<int64_t> strides() const {                    \
    return {stride.values, stride.values + nDimension};     \
  }                                                         \
  template <typename T>                                     \
  T* data() const {                                         \
    return static_cast<T*>(THRawTensor_data(TH_RAW(this))); \
  }

#define THTensor_sizesLegacyNoScalars(t) ((t)->dim() ? (t)->sizes() : std::vector<int64_t>{1})
#define THTensor_stridesLegacyNoScalars(t) ((t)->dim() ? (t)->strides() : std::vector<int64_t>{1})

TH_END_CPP
#else
#define TH_TENSOR_MEMBERS(Storage) TH_TENSOR_FIELDS(int64_t*, Storage)
#endif

// These took a tensor of any type.
#define THTensor_nDimension(t) (TH_RAW(t)->nDimension)
#define THTensor_nDimensionLegacyAll(t) THRawTensor_nDimensionLegacyAll(TH_RAW(t))
#define THTensor_nDimensionLegacyNoScalars(t) THRawTensor_nDimensionLegacyNoScalars(TH_RAW(t))
#define THTensor_sizeLegacyNoScalars(t, dim) THRawTensor_sizeLegacyNoScalars(TH_RAW(t), dim)
#define THTensor_strideLegacyNoScalars(t, dim) THRawTensor_strideLegacyNoScalars(TH_RAW(t), dim)
#define THTensor_getSizePtr(t) (TH_RAW(t)->size)
#define THTensor_getStridePtr(t) (TH_RAW(t)->stride)
