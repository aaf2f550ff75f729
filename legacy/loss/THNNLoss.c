#include "THNNLoss.h"
#include "THNNLossShapes.h"

#define THNN_(NAME) TH_CONCAT_3(THNN_, Real, NAME)

// A thread of a parallel loop cannot raise, so the targets are checked first.
static void THNN_checkTargets(THLongTensor* target, int64_t classes, int64_t ignoreIndex) {
  int areValid = 1;
  TH_TENSOR_APPLY(int64_t, target,
                  areValid &= *target_data == ignoreIndex || (uint64_t)*target_data < classes;);
  THArgCheck(areValid, 2, "a target is none of the classes");
}

#include "generic/ClassNLLCriterion.c"

#include "THGenerateFloatTypes.h"

#include "generic/SpatialClassNLLCriterion.c"

#include "THGenerateFloatTypes.h"

#include "generic/THNNLoss.c"

#include "THGenerateFloatTypes.h"
