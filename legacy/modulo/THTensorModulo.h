#pragma once

#include "TH.h"

#include "generic/THTensorModulo.h"

#include "THGenerateAllTypes.h"
