#pragma once

#include "TH.h"

#include "generic/THTensorCross.h"

#include "THGenerateAllTypes.h"
