#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCStorage.h"
#else

typedef struct THCStorage {
  TH_STORAGE_FIELDS(real)
} THCStorage;

static inline THCStorage* THCStorage_(newWithSize)(THCState* state, ptrdiff_t size) {
  return (THCStorage*)THRawStorage_new(sizeof(real), size, &THCDeviceAllocator, state);
}

static inline THCStorage* THCStorage_(new)(THCState* state) {
  return THCStorage_(newWithSize)(state, 0);
}

static inline void THCStorage_(retain)(THC_UNUSED_STATE, THCStorage* self) {
  THRawStorage_retain((THRawStorage*)self);
}

static inline void THCStorage_(free)(THC_UNUSED_STATE, THCStorage* self) {
  THRawStorage_free((THRawStorage*)self);
}

static inline real* THCStorage_(data)(THC_UNUSED_STATE, const THCStorage* self) {
  return self->data;
}

static inline ptrdiff_t THCStorage_(size)(THC_UNUSED_STATE, const THCStorage* self) {
  return self->size;
}

static inline void THCStorage_(resize)(THC_UNUSED_STATE, THCStorage* self, ptrdiff_t size) {
  THRawStorage_resize((THRawStorage*)self, size);
}

#endif
