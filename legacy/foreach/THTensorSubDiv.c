#include "THTensorSubDiv.h"
#include "THTensorBorrowed.h"
#include "binding/THDivision.h"

#include "generic/THTensorSubDiv.c"

#include "THGenerateAllTypes.h"
