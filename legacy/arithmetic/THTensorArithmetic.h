#pragma once

#include "TH.h"

#include "generic/THTensorArithmetic.h"

#include "THGenerateAllTypes.h"
