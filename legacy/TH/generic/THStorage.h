#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THStorage.h"
#else

typedef struct THStorage {
  TH_STORAGE_FIELDS(real)
} THStorage;

static inline THStorage* THStorage_(newWithSize)(ptrdiff_t size) {
  return (THStorage*)THRawStorage_new(sizeof(real), size, &THDefaultAllocator, NULL);
}

static inline THStorage* THStorage_(new)(void) {
  return THStorage_(newWithSize)(0);
}

static inline void THStorage_(retain)(THStorage* self) {
  THRawStorage_retain((THRawStorage*)self);
}

static inline void THStorage_(free)(THStorage* self) {
  THRawStorage_free((THRawStorage*)self);
}

static inline real* THStorage_(data)(const THStorage* self) {
  return self->data;
}

static inline ptrdiff_t THStorage_(size)(const THStorage* self) {
  return self->size;
}

static inline void THStorage_(resize)(THStorage* self, ptrdiff_t size) {
  THRawStorage_resize((THRawStorage*)self, size);
}

#endif
