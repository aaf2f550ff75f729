#pragma once

#include "TH.h"

#include "generic/THTensorRenorm.h"

#include "THGenerateFloatTypes.h"
