#include "THTensorCross.h"
#include "THCrossDimension.h"

#include "generic/THTensorCross.c"

#include "THGenerateAllTypes.h"
