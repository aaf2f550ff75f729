#pragma once

#include "THCore.h"

#include "generic/THTensorTrace.h"

#include "THGenerateAllTypes.h"
