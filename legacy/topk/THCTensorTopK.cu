// One block takes a whole slice, however long it is. A radix selection finds the k-th element, two
// bits in each pass over the slice. Two more passes gather what is better, and then what is equal.
//
// A second kernel sorts each slice of the results. The real THC sorted in shared memory up to a k
// of 2048 and called Thrust beyond that, which is slow to compile. Here a longer slice is sorted by
// the same network where it lies.
#include <algorithm>

#include "THCBits.cuh"
#include "THCTensorInfo.cuh"
#include "THCTensorTopK.h"
#include "THTopKResults.h"

namespace thc {

constexpr int kRadixBits = 2, kRadixSize = 1 << kRadixBits, kMostSortedInShared = 2048;
constexpr int64_t kTopKMaxBlocks = 65535 * 32;
constexpr unsigned kAllLanes = 0xffffffff;

// Maps an element's bits to an unsigned integer, which is larger for a better element.
template <typename T>
struct RadixOrder {
  using Radix = std::make_unsigned_t<T>;
  static constexpr Radix kSign = Radix{1} << (8 * sizeof(T) - 1);

  RadixOrder(bool isSigned, bool isFloating, bool largest)
      : ifPositive((isSigned ? kSign : 0) ^ (largest ? 0 : ~Radix{0})),
        ifNegative(isFloating ? ifPositive ^ ~kSign : ifPositive) {}

  __device__ Radix operator()(T bits) const {
    return bits ^ (bits & kSign ? ifNegative : ifPositive);
  }

  Radix ifPositive, ifNegative;
};

// A tensor's slices along one dimension.
template <typename T>
struct DimSlices {
  static TensorInfo<T, uint64_t> startsOf(const THRawTensor* tensor, int dim) {
    int64_t sizes[TH_MAX_DIMS] = {};
    std::copy_n(tensor->size, tensor->nDimension, sizes);
    sizes[dim] = 1;
    THRawTensor first = *tensor;
    first.size = sizes;
    THLayout layout;
    THLayout_collapse(&layout, &first);
    THArgCheck(layout.dims <= MAX_CUTORCH_DIMS, 2, CUTORCH_DIM_WARNING);
    return {static_cast<T*>(THRawTensor_data(tensor)), layout};
  }

  DimSlices(const THRawTensor* tensor, int dim)
      : starts(startsOf(tensor, dim)), size(tensor->size[dim]), stride(tensor->stride[dim]) {}

  __device__ T* operator[](uint64_t slice) const {
    return starts.data + IndexToOffset<T, uint64_t, -1>::get(slice, starts);
  }

  TensorInfo<T, uint64_t> starts;
  int64_t size, stride;
};

// The radix of the k-th best element. The whole block must call it.
template <typename T, typename Radix = typename RadixOrder<T>::Radix>
__device__ Radix radixSelect(const T* data, int64_t size, int64_t stride, int64_t k,
                             RadixOrder<T> order) {
  __shared__ unsigned long long totals[kRadixSize];
  __shared__ Radix only;
  Radix desired = 0, mask = 0;
  for (int shift = 8 * sizeof(T) - kRadixBits; shift >= 0; shift -= kRadixBits) {
    __syncthreads();
    if (threadIdx.x < kRadixSize) totals[threadIdx.x] = 0;
    __syncthreads();
    unsigned counts[kRadixSize] = {};
    for (int64_t i = threadIdx.x; i - threadIdx.x < size; i += blockDim.x) {
      const Radix radix = i < size ? order(data[i * stride]) : 0;
      const bool matches = i < size && (radix & mask) == desired;
#pragma unroll
      for (int digit = 0; digit < kRadixSize; digit++) {
        const bool votes = matches && (radix >> shift) % kRadixSize == digit;
        counts[digit] += __popc(__ballot_sync(kAllLanes, votes));
      }
    }
#pragma unroll
    for (int digit = 0; digit < kRadixSize; digit++) {
      if (threadIdx.x % 32 == 0) atomicAdd(totals + digit, counts[digit]);
    }
    __syncthreads();
    int digit = kRadixSize - 1;
    while (digit > 0 && totals[digit] < k) k -= totals[digit--];
    desired |= Radix(digit) << shift;
    mask |= Radix(kRadixSize - 1) << shift;
    if (totals[digit] != 1) continue;
    // One element is left, so one more pass gives all its other digits.
    for (int64_t i = threadIdx.x; i < size; i += blockDim.x) {
      const Radix radix = order(data[i * stride]);
      if ((radix & mask) == desired) only = radix;
    }
    __syncthreads();
    return only;
  }
  return desired;
}

// How many earlier threads of the block have the flag, and how many have it in all.
__device__ inline int countFlags(bool flag, int& total) {
  __shared__ int ofWarps[32];
  const unsigned votes = __ballot_sync(kAllLanes, flag), lane = threadIdx.x % 32;
  if (lane == 0) ofWarps[threadIdx.x / 32] = __popc(votes);
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < blockDim.x / 32; warp++) ofWarps[warp] += ofWarps[warp - 1];
  }
  __syncthreads();
  const int before = ofWarps[threadIdx.x / 32] - __popc(votes >> lane);
  total = ofWarps[blockDim.x / 32 - 1];
  __syncthreads();
  return before;
}

template <typename T>
__global__ void __launch_bounds__(1024)
    kernelGatherTopK(DimSlices<T> input, DimSlices<T> values, DimSlices<int64_t> indices,
                     int64_t slices, RadixOrder<T> order) {
  const int64_t k = values.size;
  for (int64_t slice = blockIdx.x; slice < slices; slice += gridDim.x) {
    const T* data = input[slice];
    T* const ownValues = values[slice];
    int64_t* const ownIndices = indices[slice];
    const auto last = radixSelect(data, input.size, input.stride, k, order);
    int64_t written = 0;
    for (const bool takesEqual : {false, true}) {
      for (int64_t i = threadIdx.x; i - threadIdx.x < input.size && written < k; i += blockDim.x) {
        const T value = i < input.size ? data[i * input.stride] : 0;
        const bool fits = takesEqual ? order(value) == last : order(value) > last;
        int total;
        const int64_t place = written + countFlags(i < input.size && fits, total);
        if (i < input.size && fits && place < k) {
          ownValues[place * values.stride] = value;
          ownIndices[place * indices.stride] = i;
        }
        written += total;
      }
    }
  }
}

// A bitonic network in which every exchange goes the same way, so that it needs no padding.
template <typename T>
__device__ void bitonicSort(T* values, int64_t valueStride, int64_t* indices, int64_t indexStride,
                            int64_t count, RadixOrder<T> order) {
  for (int64_t half = 1; half < count; half *= 2) {
    for (int64_t gap = half; gap > 0; gap /= 2) {
      __syncthreads();
      for (int64_t pair = threadIdx.x, i; (i = 2 * pair - (pair & (gap - 1))) < count;
           pair += blockDim.x) {
        const int64_t j = gap == half ? i ^ (2 * half - 1) : i + gap;
        if (j >= count) continue;
        const T first = values[i * valueStride], second = values[j * valueStride];
        if (order(first) >= order(second)) continue;
        const int64_t index = indices[i * indexStride];
        values[i * valueStride] = second;
        values[j * valueStride] = first;
        indices[i * indexStride] = indices[j * indexStride];
        indices[j * indexStride] = index;
      }
    }
  }
  __syncthreads();
}

template <typename T>
__global__ void __launch_bounds__(1024)
    kernelSortSlices(DimSlices<T> values, DimSlices<int64_t> indices, int64_t slices,
                     RadixOrder<T> order) {
  extern __shared__ int64_t sharedIndices[];
  const int64_t k = values.size;
  for (int64_t slice = blockIdx.x; slice < slices; slice += gridDim.x) {
    T* const ownValues = values[slice];
    int64_t* const ownIndices = indices[slice];
    if (k > kMostSortedInShared) {
      bitonicSort(ownValues, values.stride, ownIndices, indices.stride, k, order);
      continue;
    }
    T* const sharedValues = reinterpret_cast<T*>(sharedIndices + k);
    for (int i = threadIdx.x; i < k; i += blockDim.x) {
      sharedValues[i] = ownValues[i * values.stride];
      sharedIndices[i] = ownIndices[i * indices.stride];
    }
    bitonicSort(sharedValues, 1, sharedIndices, 1, k, order);
    for (int i = threadIdx.x; i < k; i += blockDim.x) {
      ownValues[i * values.stride] = sharedValues[i];
      ownIndices[i * indices.stride] = sharedIndices[i];
    }
  }
}

template <typename T>
void selectTopK(THCState* state, THRawTensor* values, THRawTensor* indices, THRawTensor* self,
                int dim, RadixOrder<T> order, bool sorted) {
  if (THRawTensor_nElement(values) == 0) return;
  const DimSlices<T> input(self, dim), valueSlices(values, dim);
  const DimSlices<int64_t> indexSlices(indices, dim);
  const int64_t slices = THRawTensor_nElement(self) / input.size, k = valueSlices.size;
  const unsigned blocks = std::min(slices, kTopKMaxBlocks);
  const auto threadsFor = [](int64_t work) {
    return static_cast<unsigned>(std::min<int64_t>((work + 31) / 32 * 32, 1024));
  };
  const cudaStream_t stream = THCState_getCurrentStream(state);
  kernelGatherTopK<<<blocks, threadsFor(input.size), 0, stream>>>(input, valueSlices, indexSlices,
                                                                  slices, order);
  if (sorted && k > 1) {
    const size_t shared = k > kMostSortedInShared ? 0 : k * (sizeof(T) + sizeof(int64_t));
    kernelSortSlices<<<blocks, threadsFor(k / 2), shared, stream>>>(valueSlices, indexSlices,
                                                                    slices, order);
  }
  THCudaCheck(cudaGetLastError());
}

}  // namespace thc

#include "generic/THCTensorTopK.cu"

#include "THCGenerateAllTypes.h"
