// Run a functor on every element of one, two or three CUDA tensors:
//
//   struct Twice { __device__ void operator()(float* dst, float* src) const { *dst = 2 * *src; } };
//   THC_CHECK_APPLY(THC_pointwiseApply2(state, dst, src, Twice{}));
//
// Each tensor is collapsed by itself, so only the element counts must agree. The kernel is a
// grid-stride loop over the row-major order, one element an iteration, in blocks of 512 threads on
// the current stream. The grid covers every element, up to CUDA's own limit. For each operand a
// thread turns the element's number into an offset by dividing, and the functor gets the pointers.
//
// Division is the cost, so the kernel is specialised to avoid it. Indices are 32-bit when every
// operand's element count and last offset fit in int32. If every operand also collapses to one or
// two dimensions, that combination has its own kernel; anything else shares one that loops over the
// dimensions. With 64-bit indices there is one kernel for all-1-D operands and one for the rest.
//
// An output that may overlap itself goes through a contiguous temporary. Overlap between operands
// is not checked.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "THC.h"
#include "THCTemporary.cuh"
#include "THCTensorInfo.cuh"

#define THC_APPLY_THREADS_PER_BLOCK 512

// An apply returns false, having run nothing, on tensors that it cannot take.
#define THC_CHECK_APPLY(...) THArgCheck((__VA_ARGS__), 2, CUTORCH_DIM_WARNING)

namespace thc {

template <typename T>
struct Operand {
  explicit Operand(const THRawTensor* tensor)
      : data(static_cast<T*>(THRawTensor_data(tensor))),
        count(THRawTensor_nElement(tensor)),
        fits32Bits(THCRawTensor_canUse32BitIndexMath(tensor)) {
    THLayout_collapse(&layout, tensor);
  }

  T* data;
  ptrdiff_t count;
  bool fits32Bits;
  THLayout layout;
};

template <typename T, typename IndexType, int Dims>
struct Indexer {
  TensorInfo<T, IndexType> info;

  __device__ __forceinline__ T* at(IndexType linearId) const {
    return info.data + IndexToOffset<T, IndexType, Dims>::get(linearId, info);
  }
};

// IndexType is unsigned and the count fits its signed twin, so the last step cannot wrap.
template <typename Op, typename IndexType, typename... Indexers>
__global__ void __launch_bounds__(THC_APPLY_THREADS_PER_BLOCK)
    kernelPointwiseApply(Op op, IndexType count, Indexers... operands) {
  const IndexType step = static_cast<IndexType>(gridDim.x) * blockDim.x;
  const IndexType first = static_cast<IndexType>(blockIdx.x) * blockDim.x + threadIdx.x;
  for (IndexType i = first; i < count; i += step) op(operands.at(i)...);
}

template <int... Dims>
using DimsList = std::integer_sequence<int, Dims...>;

template <typename IndexType, int... Dims, typename Op, typename... T>
void launch(DimsList<Dims...>, THCState* state, const Op& op, ptrdiff_t count,
            const Operand<T>&... operands) {
  const ptrdiff_t needed = (count - 1) / THC_APPLY_THREADS_PER_BLOCK + 1;
  const auto blocks = static_cast<unsigned>(std::min<ptrdiff_t>(needed, INT32_MAX));
  const cudaStream_t stream = THCState_getCurrentStream(state);
  kernelPointwiseApply<<<blocks, THC_APPLY_THREADS_PER_BLOCK, 0, stream>>>(
      op, static_cast<IndexType>(count),
      Indexer<T, IndexType, Dims>{TensorInfo<T, IndexType>(operands.data, operands.layout)}...);
  THCudaCheck(cudaGetLastError());
}

// Turns each operand's dimension count, 1 or 2, into a template argument, one operand a call.
template <int... Known, typename Op, typename... T>
void launchSpecialised(DimsList<Known...> known, THCState* state, const Op& op, ptrdiff_t count,
                       const Operand<T>&... operands) {
  if constexpr (sizeof...(Known) == sizeof...(T)) {
    launch<uint32_t>(known, state, op, count, operands...);
  } else {
    const int dims[] = {operands.layout.dims...};
    if (dims[sizeof...(Known)] == 1) {
      launchSpecialised(DimsList<Known..., 1>{}, state, op, count, operands...);
    } else {
      launchSpecialised(DimsList<Known..., 2>{}, state, op, count, operands...);
    }
  }
}

template <typename, int Dims>
constexpr int kRepeat = Dims;

// Writes straight to the operands, overlapping or not.
template <typename Op, typename... T>
bool apply(THCState* state, const Op& op, ptrdiff_t count, const Operand<T>&... operands) {
  const int mostDims = std::max({operands.layout.dims...});
  if (mostDims > MAX_CUTORCH_DIMS || ((operands.count != count) || ...)) return false;
  if (count == 0) return true;  // CUDA refuses an empty grid

  const bool fits32Bits = (operands.fits32Bits && ...);
  if (fits32Bits && mostDims <= 2) {
    launchSpecialised(DimsList<>{}, state, op, count, operands...);
  } else if (fits32Bits) {
    launch<uint32_t>(DimsList<kRepeat<T, -1>...>{}, state, op, count, operands...);
  } else if (mostDims == 1) {
    launch<uint64_t>(DimsList<kRepeat<T, 1>...>{}, state, op, count, operands...);
  } else {
    launch<uint64_t>(DimsList<kRepeat<T, -1>...>{}, state, op, count, operands...);
  }
  return true;
}

template <typename Tensor>
auto operandOf(const Tensor* tensor) {
  return Operand<std::remove_pointer_t<decltype(tensor->storage->data)>>(TH_RAW(tensor));
}

template <typename Op, typename... Tensors>
bool applyStaged(THCState* state, const Op& op, ptrdiff_t count,
                 const THCStaged<Tensors>&... tensors) {
  if (!thc::apply(state, op, count, operandOf(tensors.get())...)) return false;
  (tensors.commit(), ...);
  return true;
}

}  // namespace thc

// Element types come from the tensors. Callers may still spell them out, as in
// THC_pointwiseApply2<real, real>(...): the leading pack absorbs them.

template <typename..., typename A, typename Op>
bool THC_pointwiseApply1(THCState* state, A* a, const Op& op, TensorArgType aType = ReadWrite) {
  return thc::applyStaged(state, op, THRawTensor_nElement(TH_RAW(a)),
                          THCStaged<A>(state, a, aType));
}

template <typename..., typename A, typename B, typename Op>
bool THC_pointwiseApply2(THCState* state, A* a, B* b, const Op& op, TensorArgType aType = ReadWrite,
                         TensorArgType bType = ReadOnly) {
  return thc::applyStaged(state, op, THRawTensor_nElement(TH_RAW(a)), THCStaged<A>(state, a, aType),
                          THCStaged<B>(state, b, bType));
}

template <typename..., typename A, typename B, typename C, typename Op>
bool THC_pointwiseApply3(THCState* state, A* a, B* b, C* c, const Op& op,
                         TensorArgType aType = ReadWrite, TensorArgType bType = ReadOnly,
                         TensorArgType cType = ReadOnly) {
  return thc::applyStaged(state, op, THRawTensor_nElement(TH_RAW(a)), THCStaged<A>(state, a, aType),
                          THCStaged<B>(state, b, bType), THCStaged<C>(state, c, cType));
}
