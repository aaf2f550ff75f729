#pragma once

#include "TH.h"

#include "generic/THTensorTriangular.h"

#include "THGenerateAllTypes.h"
