#pragma once

#include "TH.h"

#include "generic/THTensorIndex.h"

#include "THGenerateAllTypes.h"
