#pragma once

#include "THCore.h"

#include "generic/THTensorModulo.h"

#include "THGenerateAllTypes.h"
