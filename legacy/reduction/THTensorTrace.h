#pragma once

#include "TH.h"

#include "generic/THTensorTrace.h"

#include "THGenerateAllTypes.h"
