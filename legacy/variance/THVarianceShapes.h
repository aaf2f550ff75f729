// TH reduced one dimension or all, with a correction of 0 or 1. This fits today's arguments to
// that.
#pragma once

#include "THCore.h"

#define TH_VAR_MAX_DIMS 64

typedef struct THVarPlan {
  int biased;
  uint64_t reduced;  // A bit for each dimension.
  int reducedCount, resultDims;
  int64_t resultSize[TH_VAR_MAX_DIMS];
  int64_t slices, length;
} THVarPlan;

static inline THVarPlan THVar_plan(const THRawTensor* self, const int64_t* dims, int dimCount,
                                   double correction, int keepdim) {
  THArgCheck(correction == 0 || correction == 1, 4, "TH has no correction of %g", correction);
  THArgCheck(self->nDimension <= TH_VAR_MAX_DIMS, 2, "too many dimensions");
  const int rank = THRawTensor_nDimensionLegacyNoScalars(self);
  THVarPlan plan = {correction == 0, dimCount ? 0 : UINT64_MAX, 0, 0, {0}, 1, 1};
  for (int i = 0; i < dimCount; i++) {
    THArgCheck(dims[i] >= -rank && dims[i] < rank, 3, "a dimension is out of range");
    const uint64_t bit = (uint64_t)1 << (dims[i] + rank) % rank;
    THArgCheck(!(plan.reduced & bit), 3, "a dimension is repeated");
    plan.reduced |= bit;
  }
  for (int d = 0; d < self->nDimension; d++) {
    const int isReduced = plan.reduced >> d & 1;
    plan.reducedCount += isReduced;
    *(isReduced ? &plan.length : &plan.slices) *= self->size[d];
    if (keepdim || !isReduced) plan.resultSize[plan.resultDims++] = isReduced ? 1 : self->size[d];
  }
  return plan;
}

// A view with the kept dimensions first. For several dimensions, callers copied this into a matrix.
static inline THRawTensor* THVar_newKeptFirst(THRawTensor* self, const THVarPlan* plan) {
  THRawTensor* view = THRawTensor_newWithTensor(self);
  for (int d = 0, kept = 0; d < self->nDimension; d++) {
    if (!(plan->reduced >> d & 1)) THRawTensor_transpose(view, NULL, d, kept++);
  }
  return view;
}
