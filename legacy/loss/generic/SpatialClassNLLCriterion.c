#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/SpatialClassNLLCriterion.c"
#else

// ClassNLLCriterion over again, for a class at each pixel.
static void THNN_(SpatialClassNLLCriterion_updateOutput)(THNNLossShape shape, const real* input,
                                                         const int64_t* target, real* output,
                                                         int64_t reduction, const real* weights,
                                                         real* totalWeight, int64_t ignoreIndex) {
  real loss = 0, total = 0;
#pragma omp parallel for if (!shape.isReduced) reduction(+ : loss, total)
  for (int64_t b = 0; b < shape.batch; b++) {
    for (int64_t pixel = 0; pixel < shape.pixels; pixel++) {
      const int64_t i = b * shape.pixels + pixel, t = target[i];
      real own = 0;
      if (t != ignoreIndex) {
        const real weight = weights ? weights[t] : 1;
        own = -input[(b * shape.classes + t) * shape.pixels + pixel] * weight;
        total += weight;
      }
      loss += own;
      if (!shape.isReduced) output[i] = own;
    }
  }
  *totalWeight = shape.isReduced ? total : 0;
  if (shape.isReduced) *output = reduction == THNN_MEAN && total != 0 ? loss / total : loss;
}

// The caller has zeroed gradInput.
static void THNN_(SpatialClassNLLCriterion_updateGradInput)(THNNLossShape shape,
                                                            const int64_t* target,
                                                            const real* gradOutput, real* gradInput,
                                                            int64_t reduction, const real* weights,
                                                            real totalWeight, int64_t ignoreIndex) {
  if (shape.isReduced && totalWeight <= 0) return;
  const real divisor = reduction == THNN_MEAN ? totalWeight : 1;
#pragma omp parallel for
  for (int64_t b = 0; b < shape.batch; b++) {
    for (int64_t pixel = 0; pixel < shape.pixels; pixel++) {
      const int64_t i = b * shape.pixels + pixel, t = target[i];
      if (t == ignoreIndex) continue;
      gradInput[(b * shape.classes + t) * shape.pixels + pixel] =
          -(weights ? weights[t] : 1) / divisor * gradOutput[shape.isReduced ? 0 : i];
    }
  }
}

#endif
