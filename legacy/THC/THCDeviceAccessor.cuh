// A pointer with sizes and strides that a kernel can subscript: tensor[n][c][i].
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#define THC_ACCESSOR __host__ __device__ __forceinline__

template <typename T>
struct DefaultPtrTraits {
  typedef T* PtrType;
};

template <typename T>
struct RestrictPtrTraits {
  typedef T* __restrict__ PtrType;
};

// What is left of a tensor after some subscripts. It borrows the tensor's strides.
template <typename T, int Dims, typename Index>
struct THCDeviceSubTensor {
  T* start;
  const Index* strides;

  THC_ACCESSOR THCDeviceSubTensor<T, Dims - 1, Index> operator[](Index i) const {
    return {start + i * strides[0], strides + 1};
  }
  THC_ACCESSOR T* data() const { return start; }
  THC_ACCESSOR T* operator&() const { return start; }
};

template <typename T, typename Index>
struct THCDeviceSubTensor<T, 0, Index> {
  T* start;
  const Index* strides;

  THC_ACCESSOR const THCDeviceSubTensor& operator=(T value) const { return *start = value, *this; }
  THC_ACCESSOR const THCDeviceSubTensor& operator=(const THCDeviceSubTensor& other) const {
    return *this = *other.start;
  }
  THC_ACCESSOR operator T&() const { return *start; }
  THC_ACCESSOR T* data() const { return start; }
  THC_ACCESSOR T* operator&() const { return start; }
  THC_ACCESSOR T ldg() const { return *start; }
};

template <typename T, int Dims, typename Index = int,
          template <typename> class PtrTraits = DefaultPtrTraits>
class THCDeviceTensor {
 public:
  enum { NumDim = Dims };
  typedef T DataType;
  typedef Index IndexType;

  THC_ACCESSOR THCDeviceTensor() : data_(nullptr), sizes_{}, strides_{} {}

  // With no strides, the tensor is contiguous.
  THC_ACCESSOR THCDeviceTensor(T* data, const Index* sizes, const Index* strides = nullptr)
      : data_(data) {
    Index dense = 1;
    for (int d = Dims - 1; d >= 0; d--) {
      sizes_[d] = sizes[d];
      strides_[d] = strides ? strides[d] : dense;
      dense *= sizes[d];
    }
  }

  THC_ACCESSOR THCDeviceSubTensor<T, Dims - 1, Index> operator[](Index i) const {
    return {data_ + i * strides_[0], strides_ + 1};
  }
  THC_ACCESSOR T* data() const { return data_; }
  THC_ACCESSOR Index getSize(int dim) const { return sizes_[dim]; }
  THC_ACCESSOR Index getStride(int dim) const { return strides_[dim]; }
  THC_ACCESSOR const Index* sizes() const { return sizes_; }
  THC_ACCESSOR const Index* strides() const { return strides_; }

  THC_ACCESSOR ptrdiff_t numElements() const {
    ptrdiff_t count = 1;
    for (int d = 0; d < Dims; d++) count *= sizes_[d];
    return count;
  }

 private:
  T* data_;
  Index sizes_[Dims];
  Index strides_[Dims];
};

#undef THC_ACCESSOR
