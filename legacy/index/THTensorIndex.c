#include "THTensorIndex.h"
#include "THIndexChecks.h"

static inline int64_t checkedIndex(int64_t index, int64_t size) {
  THArgCheck(index >= 0 && index < size, 3,
             "index %lld is out of range for a dimension of size %lld", (long long)index,
             (long long)size);
  return index;
}

#include "generic/THTensorIndex.c"

#include "THGenerateAllTypes.h"
