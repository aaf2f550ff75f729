#pragma once

#include "TH.h"

#include "generic/THTensorCumulative.h"

#include "THGenerateAllTypes.h"
