// The functions of two other families, whose sources this one also links. Their own headers name a
// generic file relative to their folder, so they cannot be included from here.
#pragma once

#include "THCore.h"

#define TH_GENERIC_FILE "arithmetic/generic/THTensorArithmetic.h"
#include "THGenerateAllTypes.h"

#define TH_GENERIC_FILE "addc/generic/THTensorAddc.h"
#include "THGenerateAllTypes.h"
