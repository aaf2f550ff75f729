// TH, and for an ffi extension the parts of it that no workspace uses.
#pragma once

#include "../../../TH/TH.h"

#ifdef ATENPORT_FFI
#include "../atenport/more_th.h"
#endif
