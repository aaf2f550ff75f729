#include "THTensorTopK.h"
#include "THTensorDimApply.h"
#include "THTopKResults.h"

#include "generic/THTensorTopK.c"

#include "THGenerateAllTypes.h"
