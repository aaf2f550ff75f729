#include "TH.h"

#include "generic/THTensorCopy.c"

#include "THGenerateAllTypes.h"
