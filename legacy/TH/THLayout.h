// A tensor's shape with as many dimensions merged as row-major order allows.
#pragma once

#include "THRawTensor.h"

// Enough for any tensor once it is collapsed: each dimension left at least doubles the count.
#define TH_MAX_DIMS 64

typedef struct THLayout {
  int dims;  // at least 1, outermost first
  int64_t size[TH_MAX_DIMS];
  int64_t stride[TH_MAX_DIMS];
} THLayout;

// Drops dimensions of size 1, and merges neighbours when the outer stride is the inner stride times
// the inner size. It never reorders, so a transposed matrix keeps both dimensions.
TH_API void THLayout_collapse(THLayout* layout, const THRawTensor* tensor);
