#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorTrace.cu"
#else

// The diagonal is copied out and summed, and the sum passes through the host.
void THCTensor_(trace)(THCState* state, THCTensor* result, THCTensor* self) {
  const int64_t length = THTrace_checkedLength(TH_RAW(self));
  const int64_t step = self->stride[0] + self->stride[1];
  const THCTensorPtr<THCTensor> view(
      THCTensor_(newWithStorageNd)(state, self->storage, self->storageOffset, 1, &length, &step));
  const THCTensorPtr<THCTensor> diagonal(THCTensor_(newClone)(state, view.get()));
  const accreal sum = THC_reduceAll<accreal>(state, THCTensor_(data)(state, diagonal.get()), length,
                                             0, thc::Add<accreal>{});
  THCTensor_(resizeNd)(state, result, 0, NULL, NULL);
  THCTensor_(fill)(state, result, ScalarConvert<accreal, real>::to(sum));
}

#endif
