// How Python calls a C function of a torch.utils.ffi extension.
//
// The build generates one thunk for each function in the extension's headers. A thunk passes slots
// 1 to N to its function, so the C compiler does the conversions, and puts the result in slot 0.
#pragma once

#include <stdint.h>

// Thunks are C++ where the extension's own .c files are.
#ifdef __cplusplus
struct AtenportPointer {
  void* pointer;

  template <typename T>
  operator T*() const {
    return static_cast<T*>(pointer);
  }
};
#define ATENPORT_POINTER(slot) (AtenportPointer{slot.pointer})
#define ATENPORT_BEGIN_C extern "C" {
#define ATENPORT_END_C }
#define ATENPORT_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define ATENPORT_POINTER(slot) slot.pointer
#define ATENPORT_BEGIN_C
#define ATENPORT_END_C
#define ATENPORT_EXPORT __attribute__((visibility("default")))
#endif

typedef union AtenportSlot {
  int64_t integer;
  double floating;
  void* pointer;
} AtenportSlot;

typedef void (*AtenportThunk)(AtenportSlot* slots);
