#pragma once

#include "TH.h"

#include "generic/THTensorLerp.h"

#include "THGenerateFloatTypes.h"
