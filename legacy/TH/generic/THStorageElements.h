// Storages as small arrays, which is how old code spells a shape.
#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THStorageElements.h"
#else

static inline real THStorage_(get)(const THStorage* self, ptrdiff_t index) {
  THArgCheck(index >= 0 && index < self->size, 2, "index %td is out of range", index);
  return self->data[index];
}

static inline void THStorage_(set)(THStorage* self, ptrdiff_t index, real value) {
  THArgCheck(index >= 0 && index < self->size, 2, "index %td is out of range", index);
  self->data[index] = value;
}

static inline void THStorage_(fill)(THStorage* self, real value) {
  for (ptrdiff_t i = 0; i < self->size; i++) self->data[i] = value;
}

static inline void THStorage_(rawCopy)(THStorage* self, const real* elements) {
  for (ptrdiff_t i = 0; i < self->size; i++) self->data[i] = elements[i];
}

static inline THStorage* THStorage_(newWithElements)(ptrdiff_t count, const real* elements) {
  THStorage* self = THStorage_(newWithSize)(count);
  THStorage_(rawCopy)(self, elements);
  return self;
}

static inline THStorage* THStorage_(newWithSize1)(real a) {
  return THStorage_(newWithElements)(1, &a);
}

static inline THStorage* THStorage_(newWithSize2)(real a, real b) {
  const real elements[] = {a, b};
  return THStorage_(newWithElements)(2, elements);
}

static inline THStorage* THStorage_(newWithSize3)(real a, real b, real c) {
  const real elements[] = {a, b, c};
  return THStorage_(newWithElements)(3, elements);
}

static inline THStorage* THStorage_(newWithSize4)(real a, real b, real c, real d) {
  const real elements[] = {a, b, c, d};
  return THStorage_(newWithElements)(4, elements);
}

#endif
