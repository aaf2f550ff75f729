#pragma once

#include "THCore.h"

#include "generic/THTensorMasked.h"

#include "THGenerateAllTypes.h"
