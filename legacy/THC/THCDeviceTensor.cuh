// Makes a THCDeviceTensor of a THC tensor.
#pragma once

#include <THC/THC.h>

#include "THCDeviceAccessor.cuh"

template <typename T, int Dims, typename Index = int,
          template <typename> class PtrTraits = DefaultPtrTraits, typename Tensor>
THCDeviceTensor<T, Dims, Index, PtrTraits> toDeviceTensor(THCState*, Tensor* tensor) {
  THArgCheck(tensor && tensor->nDimension == Dims, 2, "expected a tensor of %d dimensions", Dims);
  Index sizes[Dims], strides[Dims];
  for (int d = 0; d < Dims; d++) {
    sizes[d] = tensor->size[d];
    strides[d] = tensor->stride[d];
  }
  return {static_cast<T*>(THRawTensor_data(TH_RAW(tensor))), sizes, strides};
}
