#include "THTensorTrace.h"
#include "THReductionChecks.h"

#include "generic/THTensorTrace.c"

#include "THGenerateAllTypes.h"
