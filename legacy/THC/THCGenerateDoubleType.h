#define real double
#define accreal double
#define Real Double
#define CReal CudaDouble
#define THC_REAL_IS_DOUBLE
#include "THCGenerateOneType.h"
#undef THC_REAL_IS_DOUBLE
