#include "THTensorAddc.h"

#include "generic/THTensorAddc.c"

#include "THGenerateAllTypes.h"
