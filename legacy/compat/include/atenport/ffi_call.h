// How Python calls a C function of a torch.utils.ffi extension.
//
// The build generates one thunk for each function in the extension's headers. A thunk passes slots
// 1 to N to its function, so the C compiler does the conversions, and puts the result in slot 0.
#pragma once

#include <stdint.h>

#define ATENPORT_EXPORT __attribute__((visibility("default")))

typedef union AtenportSlot {
  int64_t integer;
  double floating;
  void* pointer;
} AtenportSlot;

typedef void (*AtenportThunk)(AtenportSlot* slots);
