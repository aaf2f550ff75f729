#define real THHalf
#define accreal float
#define Real Half
#define CReal CudaHalf
#define THC_REAL_IS_HALF
#include "THCGenerateOneType.h"
#undef THC_REAL_IS_HALF
