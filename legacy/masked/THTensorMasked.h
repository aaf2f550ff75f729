#pragma once

#include "TH.h"

#include "generic/THTensorMasked.h"

#include "THGenerateAllTypes.h"
