#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorScatterGather.cu"
#else

void THCTensor_(gather)(THCState* state, THCTensor* result, THCTensor* self, int dim,
                        THCudaLongTensor* index) {
  THGather_check(TH_RAW(result), TH_RAW(self), dim, TH_RAW(index));
  const THCStaged<THCTensor> out(state, result);
  thc::applyAtPicked<thc::GatherOp, thc::Bits<real>>(state, TH_RAW(out.get()), TH_RAW(self),
                                                     TH_RAW(index), dim);
  out.commit();
}

void THCTensor_(scatterAdd)(THCState* state, THCTensor* result, THCTensor* self, int dim,
                            THCudaLongTensor* index, THCTensor* src) {
  THCTensor_(resizeAs)(state, result, self);
  THScatter_check(TH_RAW(result), dim, TH_RAW(index), TH_RAW(src));
  THCTensor_(copy)(state, result, self);
  const THCStaged<THCTensor> out(state, result);
  thc::applyAtPicked<thc::ScatterAddOp, real>(state, TH_RAW(src), TH_RAW(out.get()), TH_RAW(index),
                                              dim);
  out.commit();
}

#endif
