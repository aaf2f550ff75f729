// The checks and names that THNN's and THCUNN's losses share.
#pragma once

#include "THCore.h"

enum { THNN_NONE, THNN_MEAN, THNN_SUM };  // The reductions.

// The input as batch x classes x pixels. Python viewed each rank above 2 as images.
typedef struct THNNLossShape {
  int64_t batch, classes, pixels;
  int isSpatial, isReduced;
} THNNLossShape;

static inline THNNLossShape THNN_lossShape(const THRawTensor* input, const THRawTensor* target,
                                           const THRawTensor* weights, int64_t reduction) {
  const int dims = input->nDimension;
  THArgCheck(dims > 0, 1, "the input needs a dimension of classes");
  THNNLossShape shape = {dims > 1 ? input->size[0] : 1, input->size[dims > 1], 1, dims > 2,
                         reduction != THNN_NONE || dims == 1};
  int fits = dims == 1 ? THRawTensor_nElement(target) == 1
                       : target->nDimension == dims - 1 && target->size[0] == shape.batch;
  for (int d = 2; d < dims; d++) {
    fits = fits && target->size[d - 1] == input->size[d];
    shape.pixels *= input->size[d];
  }
  THArgCheck(fits, 2, "the target's size does not fit the input's");
  THArgCheck(!weights || THRawTensor_nElement(weights) == shape.classes, 3,
             "there must be a weight for each class, or none");
  return shape;
}

static inline void THNN_checkGradOutput(const THRawTensor* gradOutput, THNNLossShape shape) {
  THArgCheck(THRawTensor_nElement(gradOutput) == (shape.isReduced ? 1 : shape.batch * shape.pixels),
             1, "gradOutput does not have the size of the loss");
}
