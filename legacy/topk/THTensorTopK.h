#pragma once

#include "THCore.h"

#include "generic/THTensorTopK.h"

#include "THGenerateAllTypes.h"
