// Copying and filling only move bits, so one kernel serves all types of a size.
#include "THCApply.cuh"

namespace {

template <typename Bits>
struct CopyOp {
  __device__ void operator()(Bits* dst, Bits* src) const { *dst = *src; }
};

template <typename Bits>
struct FillOp {
  Bits value;
  __device__ void operator()(Bits* dst) const { *dst = value; }
};

template <typename Function>
void withBitsOf(const THRawTensor* tensor, Function function) {
  switch (tensor->storage->elementSize) {
    case 1:
      return function(uint8_t{});
    case 2:
      return function(uint16_t{});
    case 4:
      return function(uint32_t{});
    case 8:
      return function(uint64_t{});
    default:
      THError("unsupported element size %d", tensor->storage->elementSize);
  }
}

}  // namespace

void THCRawTensor_copy(THCState* state, THRawTensor* dst, THRawTensor* src) {
  const ptrdiff_t count = THRawTensor_nElement(dst);
  THArgCheck(THRawTensor_nElement(src) == count, 2, "sizes do not match");
  if (dst == src || count == 0) return;
  if (THRawTensor_isContiguous(dst) && THRawTensor_isContiguous(src)) {
    if (THRawTensor_data(dst) == THRawTensor_data(src)) return;
    THCudaCheck(cudaMemcpyAsync(THRawTensor_data(dst), THRawTensor_data(src),
                                count * dst->storage->elementSize, cudaMemcpyDeviceToDevice,
                                THCState_getCurrentStream(state)));
    return;
  }
  withBitsOf(dst, [&](auto bits) {
    using Bits = decltype(bits);
    THC_CHECK_APPLY(
        thc::apply(state, CopyOp<Bits>{}, count, thc::Operand<Bits>(dst), thc::Operand<Bits>(src)));
  });
}

void THCRawTensor_fill(THCState* state, THRawTensor* self, const void* value) {
  withBitsOf(self, [&](auto bits) {
    using Bits = decltype(bits);
    memcpy(&bits, value, sizeof bits);
    THC_CHECK_APPLY(thc::apply(state, FillOp<Bits>{bits}, THRawTensor_nElement(self),
                               thc::Operand<Bits>(self)));
  });
}

THRawTensor* THCRawTensor_newClone(THCState* state, THRawTensor* self) {
  THCTensorPtr<THRawTensor> clone(THRawTensor_new(self->storage->elementSize, self->nDimension,
                                                  self->size, &THCDeviceAllocator, state));
  THCRawTensor_copy(state, clone.get(), self);
  return clone.release();
}
