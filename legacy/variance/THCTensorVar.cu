#include "THCReduce.cuh"
#include "THCTensorVar.h"
#include "THVarianceShapes.h"

constexpr int kVarThreads = 512, kThreadsPerRow = 16;
constexpr int64_t kMostVarBlocks = 1024;

template <typename Acc>
struct Welford {
  Acc count = 0, mean = 0, squares = 0;

  __device__ void add(Acc value) {
    const Acc before = value - mean;
    mean += before / ++count;
    squares += before * (value - mean);
  }
};

template <typename T, typename Acc>
__device__ T varianceOf(Acc squares, int64_t length, int biased) {
  return ScalarConvert<Acc, T>::to(squares / THMax(length - !biased, 0));
}

// One thread for each column, however long.
template <typename T, typename Acc>
__global__ void kernelVarOuterDim(T* result, const T* self, int64_t batches, int64_t length,
                                  int64_t columns, int biased) {
  for (int64_t batch = blockIdx.x; batch < batches; batch += gridDim.x) {
    for (int64_t column = blockIdx.y * blockDim.x + threadIdx.x; column < columns;
         column += gridDim.y * blockDim.x) {
      const T* value = self + batch * length * columns + column;
      Welford<Acc> running;
      for (int64_t i = 0; i < length; i++, value += columns) {
        running.add(ScalarConvert<T, Acc>::to(*value));
      }
      result[batch * columns + column] = varianceOf<T>(running.squares, length, biased);
    }
  }
}

template <typename Acc>
__device__ Acc sumOverRow(Acc value) {
  for (int step = kThreadsPerRow / 2; step > 0; step /= 2)
    value += __shfl_xor_sync(~0u, value, step);
  return value;
}

// Half a warp for each row, however long.
template <typename T, typename Acc>
__global__ void kernelVarInnermostDim(T* result, const T* self, int64_t rows, int64_t length,
                                      int biased) {
  for (int64_t first = blockIdx.x * blockDim.y; first < rows; first += gridDim.x * blockDim.y) {
    const int64_t row = first + threadIdx.y;
    Welford<Acc> running;
    for (int64_t i = threadIdx.x; row < rows && i < length; i += kThreadsPerRow) {
      running.add(ScalarConvert<T, Acc>::to(self[row * length + i]));
    }
    const Acc apart = running.mean - sumOverRow(running.mean * running.count) / length;
    const Acc squares = sumOverRow(running.squares + apart * apart * running.count);
    if (row < rows && threadIdx.x == 0) result[row] = varianceOf<T>(squares, length, biased);
  }
}

template <typename T, typename Acc>
__global__ void kernelSquaresAbout(Acc* blockResults, const T* self, int64_t count, Acc mean) {
  Acc squares = 0;
  for (int64_t i = blockIdx.x * kVarThreads + threadIdx.x; i < count;
       i += gridDim.x * kVarThreads) {
    const Acc difference = ScalarConvert<T, Acc>::to(self[i]) - mean;
    squares += difference * difference;
  }
  squares = thc::reduceBlock<kVarThreads>(squares, thc::Add<Acc>{});
  if (threadIdx.x == 0) blockResults[blockIdx.x] = squares;
}

static unsigned varBlocks(int64_t count, int64_t perBlock) {
  return std::clamp<int64_t>(thc::ceilDiv(count, perBlock), 1, kMostVarBlocks);
}

// `self` is batches x length x columns. Only float64 is totalled in doubles.
template <typename T, typename Acc = typename THCOperationType<T>::type>
void varAlongDim(THCState* state, T* result, const T* self, int64_t batches, int64_t length,
                 int64_t columns, int biased) {
  const cudaStream_t stream = THCState_getCurrentStream(state);
  if (columns == 1) {
    const dim3 threads(kThreadsPerRow, kVarThreads / kThreadsPerRow);
    kernelVarInnermostDim<T, Acc><<<varBlocks(batches, threads.y), threads, 0, stream>>>(
        result, self, batches, length, biased);
  } else {
    const int threads = THMin(columns, kVarThreads);
    const dim3 blocks(varBlocks(batches, 1), varBlocks(columns, threads));
    kernelVarOuterDim<T, Acc>
        <<<blocks, threads, 0, stream>>>(result, self, batches, length, columns, biased);
  }
  THCudaCheck(cudaGetLastError());
}

// Two passes, and the host waits for each.
template <typename Acc, typename T>
Acc varOfAll(THCState* state, const T* self, int64_t count, int biased) {
  const Acc mean = THC_reduceAll(state, self, count, Acc(0), thc::Add<Acc>{}) / count;
  const unsigned blocks = varBlocks(count, kVarThreads);
  const thc::Scratch<Acc> parts(state, blocks);
  kernelSquaresAbout<<<blocks, kVarThreads, 0, THCState_getCurrentStream(state)>>>(
      parts.data(), self, count, mean);
  return THC_reduceAll(state, parts.data(), blocks, Acc(0), thc::Add<Acc>{}) /
         THMax(count - !biased, 0);
}

#include "generic/THCTensorVar.cu"

#include "THCGenerateFloatTypes.h"
