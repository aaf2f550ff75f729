#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/ClassNLLCriterion.c"
#else

// The sums are reals, so a long float batch loses digits. With no weight at all, the mean is 0.
static void THNN_(ClassNLLCriterion_updateOutput)(THNNLossShape shape, const real* input,
                                                  const int64_t* target, real* output,
                                                  int64_t reduction, const real* weights,
                                                  real* totalWeight, int64_t ignoreIndex) {
  *totalWeight = 0;
  if (!shape.isReduced) {
#pragma omp parallel for
    for (int64_t i = 0; i < shape.batch; i++) {
      const int64_t t = target[i];
      output[i] = t == ignoreIndex ? 0 : -input[i * shape.classes + t] * (weights ? weights[t] : 1);
    }
    return;
  }
  *output = 0;
  for (int64_t i = 0; i < shape.batch; i++) {
    if (target[i] == ignoreIndex) continue;
    const real weight = weights ? weights[target[i]] : 1;
    *totalWeight += weight;
    *output -= input[i * shape.classes + target[i]] * weight;
  }
  if (reduction == THNN_MEAN && *totalWeight != 0) *output /= *totalWeight;
}

// The caller has zeroed gradInput.
static void THNN_(ClassNLLCriterion_updateGradInput)(THNNLossShape shape, const int64_t* target,
                                                     const real* gradOutput, real* gradInput,
                                                     int64_t reduction, const real* weights,
                                                     real totalWeight, int64_t ignoreIndex) {
  if (shape.isReduced && totalWeight <= 0) return;
#pragma omp parallel for
  for (int64_t i = 0; i < shape.batch; i++) {
    if (target[i] == ignoreIndex) continue;
    real* slope = &gradInput[i * shape.classes + target[i]];
    *slope = -(weights ? weights[target[i]] : 1) * gradOutput[shape.isReduced ? 0 : i];
    if (reduction == THNN_MEAN) *slope /= totalWeight;
  }
}

#endif
