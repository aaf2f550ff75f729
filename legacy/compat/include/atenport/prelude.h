// Comes before every C++ and CUDA source of a user's extension. It puts back what old code used
// with no TH include. It includes nothing, so a file of plain kernels stays quick to compile.
#pragma once

#define AT_CHECK TORCH_CHECK
#define AT_WARN TORCH_WARN
#define AT_INDEX_ERROR(...) TORCH_CHECK_INDEX(false, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND_HALF(...) \
  AT_DISPATCH_ALL_TYPES_AND(at::ScalarType::Half, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND_HALF_AND_COMPLEX(...) \
  AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND(at::ScalarType::Half, __VA_ARGS__)
#define AT_FORALL_SCALAR_TYPES_EXCEPT_HALF AT_FORALL_SCALAR_TYPES
#define CAFFE2_API TORCH_API
#define THC_half2float __half2float
#define THC_float2half __float2half

// AT_DISPATCH_* passes its first argument through this name, which lost its overload for x.type().
namespace detail {
template <typename Type>
auto scalar_type(const Type& type) -> decltype(type.scalarType()) {
  return type.scalarType();
}
}  // namespace detail

// A header cannot add a member to at::Context, so the build copy is patched to call these instead.
extern "C" struct THCState* atenport_thc_state(void);
extern "C" struct CUstream_st* atenport_current_stream(void);
extern "C" struct cudaDeviceProp* atenport_device_properties(void);
