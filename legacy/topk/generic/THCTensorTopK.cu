#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorTopK.cu"
#else

void THCTensor_(topk)(THCState* state, THCTensor* values, THCudaLongTensor* indices,
                      THCTensor* self, int64_t k, int dim, int largest, int sorted) {
  THTopK_resizeResults(TH_RAW(values), TH_RAW(indices), TH_RAW(self), k, dim);
  const thc::RadixOrder<thc::Bits<real>> order(!std::is_unsigned_v<real>, !std::is_integral_v<real>,
                                               largest);
  thc::selectTopK(state, TH_RAW(values), TH_RAW(indices), TH_RAW(self), dim, order, sorted);
}

#endif
