#pragma once

#include "THCore.h"

#include "generic/THTensorLerp.h"

#include "THGenerateFloatTypes.h"
