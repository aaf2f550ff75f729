#include "THTensorArithmetic.h"

#include "generic/THTensorArithmetic.c"

#include "THGenerateAllTypes.h"
