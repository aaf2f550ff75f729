#pragma once

#include "THCore.h"

#include "generic/THTensorCross.h"

#include "THGenerateAllTypes.h"
