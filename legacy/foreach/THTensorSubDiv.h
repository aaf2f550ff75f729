#pragma once

#include "TH.h"

#include "generic/THTensorSubDiv.h"

#include "THGenerateAllTypes.h"
