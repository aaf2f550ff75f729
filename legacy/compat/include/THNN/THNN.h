// The names that code written in THNN's style leans on. THNN's own layers are not here.
#pragma once

#include "../TH/TH.h"

#define THNN_(NAME) TH_CONCAT_3(THNN_, Real, NAME)
#define THIndexTensor THLongTensor
#define THIndexTensor_(NAME) THLongTensor_##NAME

typedef int64_t THIndex_t;
typedef void THNNState;

#define THNN_ARGCHECK(HOLDS, NUMBER, T, FORMAT) \
  THArgCheck(HOLDS, NUMBER, FORMAT, THRawTensor_sizeDesc(TH_RAW(T)).str)
#define THNN_CHECK_SHAPE(A, B)                                                \
  THAssertMsg(!(A) || !(B) || THRawTensor_isSameSizeAs(TH_RAW(A), TH_RAW(B)), \
              "shapes do not "                                                \
              "match")
#define THNN_CHECK_NELEMENT(A, B)                                                                 \
  THAssertMsg(!(A) || !(B) || THRawTensor_nElement(TH_RAW(A)) == THRawTensor_nElement(TH_RAW(B)), \
              "the numbers of elements differ")
#define THNN_CHECK_DIM_SIZE(T, DIMS, DIM, SIZE)                                        \
  THAssertMsg((T)->nDimension == (DIMS) && THRawTensor_size(TH_RAW(T), DIM) == (SIZE), \
              "expected %d dimensions, and another size in dimension %d", (int)(DIMS), (int)(DIM))
#define THNN_CHECK_SHAPE_INDICES THNN_CHECK_SHAPE
#define THNN_CHECK_DIM_SIZE_INDICES THNN_CHECK_DIM_SIZE
#define THNN_resizeAs_indices(INDICES, T) \
  THRawTensor_resizeNd(TH_RAW(INDICES), (T)->nDimension, TH_RAW(T)->size, NULL)
