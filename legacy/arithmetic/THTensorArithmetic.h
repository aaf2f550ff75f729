#pragma once

#include "THCore.h"

#include "generic/THTensorArithmetic.h"

#include "THGenerateAllTypes.h"
