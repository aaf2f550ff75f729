// TH as an extension sees it: the runtime in legacy/TH, and the rest of what old code calls.
#pragma once

#include <inttypes.h>
#include <stdarg.h>
#include <time.h>

#include "../../../TH/TH.h"
#include "THBlas.h"
#include "THDimApplyOnHeap.h"
#include "THMath.h"
#include "THTensorMath.h"

#define TH_INDEX_BASE 0
#define THInf DBL_MAX
#define TH_CONCAT_STRING_2(a, b) TH_CONCAT_STRING_4(a, b, , )
#define TH_CONCAT_STRING_3(a, b, c) TH_CONCAT_STRING_4(a, b, c, )
#define TH_CONCAT_STRING_4(a, b, c, d) TH_CONCAT_STRING_4_EXPAND(a, b, c, d)
#define TH_CONCAT_STRING_4_EXPAND(a, b, c, d) #a #b #c #d
#define THAssertMsg(condition, ...) ((condition) ? (void)0 : THError(__VA_ARGS__))
