#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorDevice.h"
#else

static inline int THCTensor_(getDevice)(THC_UNUSED_STATE, const THCTensor* self) {
  return THCRawTensor_getDevice(TH_RAW(self));
}

static inline int THCTensor_(checkGPU)(THC_UNUSED_STATE, unsigned count, ...) {
  va_list tensors;
  va_start(tensors, count);
  const int same = THCRawTensor_checkGPU(count, tensors);
  va_end(tensors);
  return same;
}

#endif
