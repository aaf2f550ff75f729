#define real float
#define accreal double
#define Real Float
#define CReal Cuda
#define THC_REAL_IS_FLOAT
#include "THCGenerateOneType.h"
#undef THC_REAL_IS_FLOAT
