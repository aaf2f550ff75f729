#include "THRawTensor.h"

enum { SPARE_SLOTS = 5 };

int THFfiEra;

// How many of the sizes count.
static int keptDims(int nDimension, const int64_t* size) {
  for (int d = 0; THFfiEra && d < nDimension; d++) {
    if (size[d] <= 0) return d;
  }
  return nDimension;
}

static int hasStride(const int64_t* stride, int dim) {
  return stride && stride[dim] >= 0;
}

// The elements of storage that a shape spans. It validates the shape, so it is called first.
static ptrdiff_t checkedSpan(int nDimension, const int64_t* size, const int64_t* stride) {
  THArgCheck(nDimension >= 0, 2, "invalid number of dimensions %d", nDimension);
  int64_t span = 1, dense = 1;
  int empty = THFfiEra && nDimension == 0, overflow = 0;
  for (int d = nDimension - 1; d >= 0; d--) {
    THArgCheck(size[d] >= 0, 3, "invalid size %" PRId64, size[d]);
    const int64_t step = hasStride(stride, d) ? stride[d] : dense;
    int64_t reach;
    overflow |= __builtin_mul_overflow(size[d] - 1, step, &reach);
    if (__builtin_mul_overflow(size[d], step, &dense)) dense = INT64_MAX;
    overflow |= __builtin_add_overflow(span, reach, &span);
    empty |= size[d] == 0;
  }
  THArgCheck(empty || !overflow, 3, "the tensor is too large");
  return empty ? 0 : span;
}

static void reserve(THRawStorage* storage, ptrdiff_t offset, ptrdiff_t span) {
  THArgCheck(offset >= 0 && span <= PTRDIFF_MAX - offset, 2, "invalid storage offset %td", offset);
  if (span > 0 && offset + span > storage->size) THRawStorage_resize(storage, offset + span);
}

// `size` and `stride` may point into `self`, so its old arrays are freed last.
static void setShape(THRawTensor* self, int nDimension, const int64_t* size,
                     const int64_t* stride) {
  // One block holds both arrays. Old code reads the sizes of a tensor that has none, so there are
  // always slots to read.
  const int slots = THMax(nDimension, SPARE_SLOTS);
  int64_t* newSize = THAlloc(2 * slots * sizeof *newSize);
  int64_t* newStride = newSize + slots;
  for (int d = nDimension; d < slots; d++) {
    newSize[d] = !THFfiEra;
    newStride[d] = 1;
  }
  int64_t dense = 1;
  for (int d = nDimension - 1; d >= 0; d--) {
    newSize[d] = size[d];
    newStride[d] = hasStride(stride, d) ? stride[d] : dense;
    dense = newStride[d] * THMax(size[d], 1);
  }
  THFree(self->size);
  self->size = newSize;
  self->stride = newStride;
  self->nDimension = nDimension;
}

static int hasShape(const THRawTensor* self, int nDimension, const int64_t* size,
                    const int64_t* stride) {
  if (self->nDimension != nDimension) return 0;
  for (int d = 0; d < nDimension; d++) {
    if (self->size[d] != size[d] || (hasStride(stride, d) && self->stride[d] != stride[d]))
      return 0;
  }
  return 1;
}

static void checkDim(const THRawTensor* self, int dim) {
  THArgCheck(dim >= 0 && dim < self->nDimension, 2, "dimension %d is out of range for a %dD tensor",
             dim, self->nDimension);
}

static void checkRange(const THRawTensor* self, int dim, int64_t first, int64_t size) {
  checkDim(self, dim);
  THArgCheck(first >= 0 && size >= (THFfiEra ? 1 : 0) && first <= self->size[dim] - size, 3,
             "%" PRId64 " elements from index %" PRId64 " do not fit in a size of %" PRId64, size,
             first, self->size[dim]);
}

static void checkSelect(const THRawTensor* self, int dim, int64_t index) {
  THArgCheck(!THFfiEra || self->nDimension > 1, 1, "a vector has no slices to select");
  checkRange(self, dim, index, 1);
}

THRawTensor* THRawTensor_new(int elementSize, int nDimension, const int64_t* size,
                             const THAllocator* allocator, void* context) {
  nDimension = keptDims(nDimension, size);
  THRawStorage* storage =
      THRawStorage_new(elementSize, checkedSpan(nDimension, size, NULL), allocator, context);
  THRawTensor* self = THRawTensor_newWithStorage(storage, 0, nDimension, size, NULL);
  THRawStorage_free(storage);
  return self;
}

THRawTensor* THRawTensor_newWithStorage(THRawStorage* storage, ptrdiff_t storageOffset,
                                        int nDimension, const int64_t* size,
                                        const int64_t* stride) {
  nDimension = keptDims(nDimension, size);
  reserve(storage, storageOffset, checkedSpan(nDimension, size, stride));
  THRawTensor* self = THAlloc(sizeof *self);
  *self = (THRawTensor){.storage = storage, .storageOffset = storageOffset, .refcount = 1};
  setShape(self, nDimension, size, stride);
  THRawStorage_retain(storage);
  return self;
}

void THRawTensor_retain(THRawTensor* self) {
  __atomic_add_fetch(&self->refcount, 1, __ATOMIC_RELAXED);
}

void THRawTensor_free(THRawTensor* self) {
  if (!self || __atomic_sub_fetch(&self->refcount, 1, __ATOMIC_ACQ_REL) > 0) return;
  THRawStorage_free(self->storage);
  THFree(self->size);
  THFree(self);
}

void* THRawTensor_data(const THRawTensor* self) {
  char* start = self->storage->data;
  return start ? start + self->storageOffset * self->storage->elementSize : NULL;
}

int64_t THRawTensor_size(const THRawTensor* self, int dim) {
  checkDim(self, dim);
  return self->size[dim];
}

int64_t THRawTensor_stride(const THRawTensor* self, int dim) {
  checkDim(self, dim);
  return self->stride[dim];
}

ptrdiff_t THRawTensor_nElement(const THRawTensor* self) {
  if (THFfiEra && self->nDimension == 0) return 0;
  ptrdiff_t count = 1;
  for (int d = 0; d < self->nDimension; d++) count *= self->size[d];
  return count;
}

int THRawTensor_isContiguous(const THRawTensor* self) {
  if (THRawTensor_nElement(self) == 0) return 1;
  int64_t dense = 1;
  for (int d = self->nDimension - 1; d >= 0; d--) {
    if (self->size[d] != 1 && self->stride[d] != dense) return 0;
    dense *= self->size[d];
  }
  return 1;
}

int THRawTensor_isSameSizeAs(const THRawTensor* self, const THRawTensor* other) {
  return hasShape(self, other->nDimension, other->size, NULL);
}

int THRawTensor_nDimensionLegacyAll(const THRawTensor* self) {
  return THRawTensor_nElement(self) ? THMax(self->nDimension, 1) : 0;
}

int THRawTensor_nDimensionLegacyNoScalars(const THRawTensor* self) {
  return THFfiEra ? self->nDimension : THMax(self->nDimension, 1);
}

int64_t THRawTensor_sizeLegacyNoScalars(const THRawTensor* self, int dim) {
  return self->nDimension == 0 && dim == 0 ? self->size[0] : THRawTensor_size(self, dim);
}

int64_t THRawTensor_strideLegacyNoScalars(const THRawTensor* self, int dim) {
  return self->nDimension == 0 && dim == 0 ? 1 : THRawTensor_stride(self, dim);
}

THDescBuff THRawTensor_sizeDesc(const THRawTensor* self) {
  THDescBuff text = {"["};
  size_t used = 1;
  for (int d = 0; d < self->nDimension && used < sizeof text.str; d++) {
    used += snprintf(text.str + used, sizeof text.str - used, "%s%" PRId64, d ? " x " : "",
                     self->size[d]);
  }
  if (used < sizeof text.str) snprintf(text.str + used, sizeof text.str - used, "]");
  return text;
}

void THRawTensor_resizeNd(THRawTensor* self, int nDimension, const int64_t* size,
                          const int64_t* stride) {
  nDimension = keptDims(nDimension, size);
  if (hasShape(self, nDimension, size, stride)) return;
  reserve(self->storage, self->storageOffset, checkedSpan(nDimension, size, stride));
  setShape(self, nDimension, size, stride);
}

void THRawTensor_set(THRawTensor* self, THRawTensor* src) {
  if (!src || src == self) return;
  setShape(self, src->nDimension, src->size, src->stride);
  THRawStorage_retain(src->storage);
  THRawStorage_free(self->storage);
  self->storage = src->storage;
  self->storageOffset = src->storageOffset;
}

void THRawTensor_narrow(THRawTensor* self, THRawTensor* src, int dim, int64_t first, int64_t size) {
  checkRange(src ? src : self, dim, first, size);
  THRawTensor_set(self, src);
  self->storageOffset += first * self->stride[dim];
  self->size[dim] = size;
}

void THRawTensor_select(THRawTensor* self, THRawTensor* src, int dim, int64_t index) {
  checkSelect(src ? src : self, dim, index);
  THRawTensor_narrow(self, src, dim, index, 1);
  self->nDimension--;
  for (int d = dim; d < self->nDimension; d++) {
    self->size[d] = self->size[d + 1];
    self->stride[d] = self->stride[d + 1];
  }
}

void THRawTensor_transpose(THRawTensor* self, THRawTensor* src, int dim1, int dim2) {
  checkDim(src ? src : self, dim1);
  checkDim(src ? src : self, dim2);
  THRawTensor_set(self, src);
  const int64_t size = self->size[dim1], stride = self->stride[dim1];
  self->size[dim1] = self->size[dim2];
  self->stride[dim1] = self->stride[dim2];
  self->size[dim2] = size;
  self->stride[dim2] = stride;
}

THRawTensor* THRawTensor_newWithTensor(THRawTensor* src) {
  return THRawTensor_newWithStorage(src->storage, src->storageOffset, src->nDimension, src->size,
                                    src->stride);
}

// The constructors below check before they allocate, so that an error leaks nothing.

THRawTensor* THRawTensor_newNarrow(THRawTensor* src, int dim, int64_t first, int64_t size) {
  checkRange(src, dim, first, size);
  THRawTensor* self = THRawTensor_newWithTensor(src);
  THRawTensor_narrow(self, NULL, dim, first, size);
  return self;
}

THRawTensor* THRawTensor_newSelect(THRawTensor* src, int dim, int64_t index) {
  checkSelect(src, dim, index);
  THRawTensor* self = THRawTensor_newWithTensor(src);
  THRawTensor_select(self, NULL, dim, index);
  return self;
}

THRawTensor* THRawTensor_newTranspose(THRawTensor* src, int dim1, int dim2) {
  checkDim(src, dim1);
  checkDim(src, dim2);
  THRawTensor* self = THRawTensor_newWithTensor(src);
  THRawTensor_transpose(self, NULL, dim1, dim2);
  return self;
}
