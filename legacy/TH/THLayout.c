#include "THLayout.h"

void THLayout_collapse(THLayout* layout, const THRawTensor* tensor) {
  const ptrdiff_t count = THRawTensor_nElement(tensor);
  if (count <= 1) {
    layout->dims = 1;
    layout->size[0] = count;
    layout->stride[0] = 1;
    return;
  }
  int last = -1;
  for (int d = 0; d < tensor->nDimension; d++) {
    const int64_t size = tensor->size[d], stride = tensor->stride[d];
    if (size == 1) continue;
    if (last >= 0 && layout->stride[last] == stride * size) {
      layout->size[last] *= size;
    } else {
      THAssert(last + 1 < TH_MAX_DIMS);
      layout->size[++last] = size;
    }
    layout->stride[last] = stride;
  }
  layout->dims = last + 1;
}
