#pragma once

#include "TH.h"

#include "generic/THTensorAddc.h"

#include "THGenerateAllTypes.h"
