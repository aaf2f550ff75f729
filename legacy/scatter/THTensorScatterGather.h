#pragma once

#include "THCore.h"

#include "generic/THTensorScatterGather.h"

#include "THGenerateAllTypes.h"
