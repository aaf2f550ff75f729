#pragma once

#include "THCore.h"

#include "generic/THTensorSubDiv.h"

#include "THGenerateAllTypes.h"
