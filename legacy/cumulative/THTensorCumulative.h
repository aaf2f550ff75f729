#pragma once

#include "THCore.h"

#include "generic/THTensorCumulative.h"

#include "THGenerateAllTypes.h"
