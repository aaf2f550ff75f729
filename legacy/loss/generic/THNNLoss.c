#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THNNLoss.c"
#else

void THTensor_(nllLoss)(THTensor* input, THLongTensor* target, THTensor* output, int64_t reduction,
                        THTensor* weights, THTensor* totalWeight, int64_t ignoreIndex) {
  const THNNLossShape shape =
      THNN_lossShape(TH_RAW(input), TH_RAW(target), TH_RAW(weights), reduction);
  THNN_checkTargets(target, shape.classes, ignoreIndex);
  THTensor_(resizeNd)(output, shape.isReduced ? 0 : target->nDimension, target->size, NULL);
  THTensor_(resizeNd)(totalWeight, 0, NULL, NULL);

  input = THTensor_(newContiguous)(input);
  target = THLongTensor_newContiguous(target);
  weights = weights ? THTensor_(newContiguous)(weights) : NULL;
  (shape.isSpatial ? THNN_(SpatialClassNLLCriterion_updateOutput)
                   : THNN_(ClassNLLCriterion_updateOutput))(
      shape, THTensor_(data)(input), THLongTensor_data(target), THTensor_(data)(output), reduction,
      weights ? THTensor_(data)(weights) : NULL, THTensor_(data)(totalWeight), ignoreIndex);
  THTensor_(free)(input);
  THLongTensor_free(target);
  if (weights) THTensor_(free)(weights);
}

void THTensor_(nllLossBackward)(THTensor* input, THLongTensor* target, THTensor* gradOutput,
                                THTensor* gradInput, int64_t reduction, THTensor* weights,
                                THTensor* totalWeight, int64_t ignoreIndex) {
  const THNNLossShape shape =
      THNN_lossShape(TH_RAW(input), TH_RAW(target), TH_RAW(weights), reduction);
  THNN_checkGradOutput(TH_RAW(gradOutput), shape);
  THArgCheck(THTensor_(nElement)(totalWeight) == 1, 7, "totalWeight must have one element");
  THNN_checkTargets(target, shape.classes, ignoreIndex);
  THTensor_(resizeAs)(gradInput, input);
  THTensor_(zero)(gradInput);

  gradOutput = THTensor_(newContiguous)(gradOutput);
  target = THLongTensor_newContiguous(target);
  weights = weights ? THTensor_(newContiguous)(weights) : NULL;
  (shape.isSpatial ? THNN_(SpatialClassNLLCriterion_updateGradInput)
                   : THNN_(ClassNLLCriterion_updateGradInput))(
      shape, THLongTensor_data(target), THTensor_(data)(gradOutput), THTensor_(data)(gradInput),
      reduction, weights ? THTensor_(data)(weights) : NULL, *THTensor_(data)(totalWeight),
      ignoreIndex);
  THTensor_(free)(gradOutput);
  THLongTensor_free(target);
  if (weights) THTensor_(free)(weights);
}

#endif
