// Tensors that live for one op, and are freed even if it raises.
#pragma once

#include <memory>

#include "THCRawTensor.h"

struct THCTensorDeleter {
  void operator()(void* tensor) const { THRawTensor_free(TH_RAW(tensor)); }
};

template <typename Tensor>
using THCTensorPtr = std::unique_ptr<Tensor, THCTensorDeleter>;

enum TensorArgType { ReadWrite, ReadOnly };

// The tensor that a kernel should use in place of an operand. Threads would race on an output that
// overlaps itself, so that one is swapped for a contiguous copy until commit().
//
// The applies do this themselves. An op whose functor holds its output's address or strides does it
// first, so that what the functor holds describes the memory that it is given.
template <typename Tensor>
class THCStaged {
 public:
  THCStaged(THCState* state, Tensor* tensor, TensorArgType type = ReadWrite)
      : state_(state), tensor_(tensor) {
    if (type == ReadWrite && THCRawTensor_maybeOverlappingIndices(TH_RAW(tensor))) {
      copy_.reset(THCRawTensor_newClone(state, TH_RAW(tensor)));
    }
  }

  Tensor* get() const { return copy_ ? reinterpret_cast<Tensor*>(copy_.get()) : tensor_; }

  void commit() const {
    if (copy_) THCRawTensor_copy(state_, TH_RAW(tensor_), copy_.get());
  }

 private:
  THCState* state_;
  Tensor* tensor_;
  THCTensorPtr<THRawTensor> copy_;
};
