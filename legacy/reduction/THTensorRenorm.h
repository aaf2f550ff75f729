#pragma once

#include "THCore.h"

#include "generic/THTensorRenorm.h"

#include "THGenerateFloatTypes.h"
