#pragma once

#include "THCore.h"

#include "generic/THTensorVar.h"

#include "THGenerateFloatTypes.h"
