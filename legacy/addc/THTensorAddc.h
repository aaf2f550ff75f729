#pragma once

#include "THCore.h"

#include "generic/THTensorAddc.h"

#include "THGenerateAllTypes.h"
