// A reference-counted buffer with its element type erased.
//
// THFloatStorage, THCudaStorage and the rest have this layout with a typed `data`, and their
// functions forward here. So the logic exists once, for every type and both devices.
#pragma once

#include "THGeneral.h"

typedef struct THAllocator {
  // Keeps the bytes that both sizes cover. On failure it raises and `data` stays valid.
  void* (*realloc)(void* context, void* data, ptrdiff_t oldBytes, ptrdiff_t newBytes);
  // Called once, when the storage dies, even if `data` is NULL.
  void (*free)(void* context, void* data);
} THAllocator;

TH_API const THAllocator THDefaultAllocator;

#define TH_STORAGE_RESIZABLE 2

#define TH_STORAGE_FIELDS(Element) \
  Element* data;                   \
  ptrdiff_t size;                  \
  int refcount;                    \
  char flag;                       \
  int elementSize;                 \
  const THAllocator* allocator;    \
  void* allocatorContext;

// may_alias is what makes a cast from a typed storage legal.
typedef struct __attribute__((may_alias)) THRawStorage {
  TH_STORAGE_FIELDS(void)
} THRawStorage;

// Sizes count elements. newWithData takes `data` over, and will hand it to the allocator's free.
TH_API THRawStorage* THRawStorage_new(int elementSize, ptrdiff_t size, const THAllocator* allocator,
                                      void* context);
TH_API THRawStorage* THRawStorage_newWithData(int elementSize, void* data, ptrdiff_t size,
                                              const THAllocator* allocator, void* context);
TH_API void THRawStorage_resize(THRawStorage* self, ptrdiff_t size);
TH_API void THRawStorage_retain(THRawStorage* self);
TH_API void THRawStorage_free(THRawStorage* self);
