#pragma once

#include "THCore.h"

#include "generic/THNNLoss.h"

#include "THGenerateFloatTypes.h"
