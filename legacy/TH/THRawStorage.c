#include "THRawStorage.h"

static void* heapRealloc(void* context, void* data, ptrdiff_t oldBytes, ptrdiff_t newBytes) {
  (void)context;
  (void)oldBytes;
  return data ? THRealloc(data, newBytes) : THAlloc(newBytes);
}

static void heapFree(void* context, void* data) {
  (void)context;
  THFree(data);
}

const THAllocator THDefaultAllocator = {heapRealloc, heapFree};

static ptrdiff_t byteCount(int elementSize, ptrdiff_t size) {
  THArgCheck(size >= 0 && size <= PTRDIFF_MAX / elementSize, 2, "invalid storage size %td", size);
  return size * elementSize;
}

THRawStorage* THRawStorage_new(int elementSize, ptrdiff_t size, const THAllocator* allocator,
                               void* context) {
  // The data comes first: it is the allocation that can fail, and nothing is held yet.
  void* data = size ? allocator->realloc(context, NULL, 0, byteCount(elementSize, size)) : NULL;
  return THRawStorage_newWithData(elementSize, data, size, allocator, context);
}

THRawStorage* THRawStorage_newWithData(int elementSize, void* data, ptrdiff_t size,
                                       const THAllocator* allocator, void* context) {
  THRawStorage* self = THAlloc(sizeof *self);
  *self = (THRawStorage){.data = data,
                         .size = size,
                         .refcount = 1,
                         .flag = TH_STORAGE_RESIZABLE,
                         .elementSize = elementSize,
                         .allocator = allocator,
                         .allocatorContext = context};
  return self;
}

void THRawStorage_resize(THRawStorage* self, ptrdiff_t size) {
  if (!(self->flag & TH_STORAGE_RESIZABLE)) THError("this storage cannot be resized");
  self->data =
      self->allocator->realloc(self->allocatorContext, self->data, self->size * self->elementSize,
                               byteCount(self->elementSize, size));
  self->size = size;
}

void THRawStorage_retain(THRawStorage* self) {
  if (self) __atomic_add_fetch(&self->refcount, 1, __ATOMIC_RELAXED);
}

void THRawStorage_free(THRawStorage* self) {
  if (!self || __atomic_sub_fetch(&self->refcount, 1, __ATOMIC_ACQ_REL) > 0) return;
  self->allocator->free(self->allocatorContext, self->data);
  THFree(self);
}
