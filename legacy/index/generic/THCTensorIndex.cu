#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorIndex.cu"
#else

void THCTensor_(indexFill)(THCState* state, THCTensor* result, THCTensor* self, int dim,
                           THCudaLongTensor* index, real value) {
  using Bits = thc::Bits<real>;
  THCTensor_(resizeAs)(state, result, self);
  THIndex_checkedCount(TH_RAW(result), dim, TH_RAW(index));
  THCTensor_(copy)(state, result, self);
  thc::applyAtIndices(state, TensorIndexFillOp<Bits>{thc::bitsOf(value)}, index,
                      thc::Slices<Bits>(TH_RAW(result), dim));
}

void THCTensor_(indexCopy)(THCState* state, THCTensor* result, THCTensor* self, int dim,
                           THCudaLongTensor* index, THCTensor* source) {
  using Bits = thc::Bits<real>;
  THCTensor_(resizeAs)(state, result, self);
  const int64_t count = THIndex_checkedCount(TH_RAW(result), dim, TH_RAW(index));
  THIndex_checkSource(TH_RAW(result), dim, count, TH_RAW(source));
  THCTensor_(copy)(state, result, self);
  thc::applyAtIndices(state, TensorIndexCopyOp<Bits>{}, index,
                      thc::Slices<Bits>(TH_RAW(result), dim),
                      thc::Slices<Bits>(TH_RAW(source), dim));
}

#endif
