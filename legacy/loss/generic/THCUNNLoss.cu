#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCUNNLoss.cu"
#else

void THCTensor_(nllLoss)(THCState* state, THCTensor* input, THCudaLongTensor* target,
                         THCTensor* output, int64_t reduction, THCTensor* weights,
                         THCTensor* totalWeight, int64_t ignoreIndex) {
  const THNNLossShape shape =
      THNN_lossShape(TH_RAW(input), TH_RAW(target), TH_RAW(weights), reduction);
  THCTensor_(resizeNd)(state, output, shape.isReduced ? 0 : target->nDimension, target->size, NULL);
  THCTensor_(resizeNd)(state, totalWeight, 0, NULL, NULL);
  THCTensor_(zero)(state, totalWeight);
  if (shape.isReduced) THCTensor_(zero)(state, output);
  const int64_t count = shape.batch * shape.pixels;
  if (count == 0) return;

  const THCTensorPtr<THCTensor> scores(THCTensor_(newContiguous)(state, input));
  const THCTensorPtr<THCudaLongTensor> classes(THCudaLongTensor_newContiguous(state, target));
  const THCTensorPtr<THCTensor> factors(weights ? THCTensor_(newContiguous)(state, weights) : NULL);
  const Criterion<real> criterion{shape, THCudaLongTensor_data(state, classes.get()),
                                  weights ? THCTensor_(data)(state, factors.get()) : NULL,
                                  ignoreIndex, reduction == THNN_MEAN};
  const real* in = THCTensor_(data)(state, scores.get());
  real *out = THCTensor_(data)(state, output), *total = THCTensor_(data)(state, totalWeight);
  const cudaStream_t stream = THCState_getCurrentStream(state);
  if (!shape.isReduced) {
    const unsigned blocks = thc::ceilDiv(count, kSpatialThreads);
    kernelNLLEach<<<blocks, kSpatialThreads, 0, stream>>>(out, in, criterion);
  } else if (shape.isSpatial) {
    const dim3 blocks(shape.batch, thc::ceilDiv(shape.pixels, 128 * kSpatialThreads));
    kernelSpatialNLLOutput<<<blocks, kSpatialThreads, 0, stream>>>(out, total, in, criterion);
    if (criterion.isMean) kernelNLLAverage<<<1, 1, 0, stream>>>(out, total);
  } else {
    kernelClassNLLOutput<<<1, kClassThreads, 0, stream>>>(out, total, in, criterion);
  }
  THCudaCheck(cudaGetLastError());
}

void THCTensor_(nllLossBackward)(THCState* state, THCTensor* input, THCudaLongTensor* target,
                                 THCTensor* gradOutput, THCTensor* gradInput, int64_t reduction,
                                 THCTensor* weights, THCTensor* totalWeight, int64_t ignoreIndex) {
  const THNNLossShape shape =
      THNN_lossShape(TH_RAW(input), TH_RAW(target), TH_RAW(weights), reduction);
  THNN_checkGradOutput(TH_RAW(gradOutput), shape);
  THArgCheck(THCTensor_(nElement)(state, totalWeight) == 1, 7, "totalWeight must have one element");
  THCTensor_(resizeAs)(state, gradInput, input);
  THCTensor_(zero)(state, gradInput);
  const int64_t count = shape.batch * shape.pixels;
  if (count == 0) return;

  const THCTensorPtr<THCTensor> incoming(THCTensor_(newContiguous)(state, gradOutput));
  const THCTensorPtr<THCudaLongTensor> classes(THCudaLongTensor_newContiguous(state, target));
  const THCTensorPtr<THCTensor> factors(weights ? THCTensor_(newContiguous)(state, weights) : NULL);
  const Criterion<real> criterion{shape, THCudaLongTensor_data(state, classes.get()),
                                  weights ? THCTensor_(data)(state, factors.get()) : NULL,
                                  ignoreIndex, reduction == THNN_MEAN};
  const bool isOneWarp = shape.isReduced && !shape.isSpatial;  // As in the forward pass.
  const unsigned blocks = isOneWarp ? 1 : thc::ceilDiv(count, kSpatialThreads);
  kernelNLLGradInput<<<blocks, isOneWarp ? kClassThreads : kSpatialThreads, 0,
                       THCState_getCurrentStream(state)>>>(
      THCTensor_(data)(state, gradInput), THCTensor_(data)(state, incoming.get()),
      THCTensor_(data)(state, totalWeight), criterion);
  THCudaCheck(cudaGetLastError());
}

#endif
