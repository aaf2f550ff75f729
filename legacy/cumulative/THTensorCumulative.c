#include "THTensorCumulative.h"

#include "generic/THTensorCumulative.c"

#include "THGenerateAllTypes.h"
