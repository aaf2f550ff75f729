// cudaMemcpy works on the default stream, which does not wait for torch's other streams.
#ifndef OLD_TH_STREAMS_H
#define OLD_TH_STREAMS_H

#include <c10/cuda/CUDAStream.h>

namespace old_th {

// Like cudaMemcpy, it waits for the copy unless both sides are on the GPU.
inline cudaError_t copy_on_stream(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                  cudaStream_t stream) {
  const cudaError_t status = cudaMemcpyAsync(to, from, bytes, kind, stream);
  const bool waits = status == cudaSuccess && kind != cudaMemcpyDeviceToDevice;
  return waits ? cudaStreamSynchronize(stream) : status;
}

}  // namespace old_th

#endif
