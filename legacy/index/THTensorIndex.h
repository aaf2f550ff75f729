#pragma once

#include "THCore.h"

#include "generic/THTensorIndex.h"

#include "THGenerateAllTypes.h"
