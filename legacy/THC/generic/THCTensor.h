#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensor.h"
#else

typedef struct THCTensor {
  TH_TENSOR_MEMBERS(THCStorage)
} THCTensor;

// Creation and ownership. Whatever a new* function returns, the caller frees.

static inline THCTensor* THCTensor_(newWithSizeNd)(THCState* state, int nDimension,
                                                   const int64_t* size) {
  return (THCTensor*)THRawTensor_new(sizeof(real), nDimension, size, &THCDeviceAllocator, state);
}

static inline THCTensor* THCTensor_(newWithSize1d)(THCState* state, int64_t size0) {
  const int64_t size[] = {size0};
  return THCTensor_(newWithSizeNd)(state, 1, size);
}

static inline THCTensor* THCTensor_(newWithSize2d)(THCState* state, int64_t size0, int64_t size1) {
  const int64_t size[] = {size0, size1};
  return THCTensor_(newWithSizeNd)(state, 2, size);
}

static inline THCTensor* THCTensor_(newWithSize3d)(THCState* state, int64_t size0, int64_t size1,
                                                   int64_t size2) {
  const int64_t size[] = {size0, size1, size2};
  return THCTensor_(newWithSizeNd)(state, 3, size);
}

static inline THCTensor* THCTensor_(newWithSize4d)(THCState* state, int64_t size0, int64_t size1,
                                                   int64_t size2, int64_t size3) {
  const int64_t size[] = {size0, size1, size2, size3};
  return THCTensor_(newWithSizeNd)(state, 4, size);
}

static inline THCTensor* THCTensor_(new)(THCState* state) {
  return THCTensor_(newWithSize1d)(state, 0);
}

static inline THCTensor* THCTensor_(newWithStorageNd)(THC_UNUSED_STATE, THCStorage* storage,
                                                      ptrdiff_t storageOffset, int nDimension,
                                                      const int64_t* size, const int64_t* stride) {
  return (THCTensor*)THRawTensor_newWithStorage((THRawStorage*)storage, storageOffset, nDimension,
                                                size, stride);
}

static inline void THCTensor_(retain)(THC_UNUSED_STATE, THCTensor* self) {
  THRawTensor_retain(TH_RAW(self));
}

static inline void THCTensor_(free)(THC_UNUSED_STATE, THCTensor* self) {
  THRawTensor_free(TH_RAW(self));
}

// Queries.

static inline real* THCTensor_(data)(THC_UNUSED_STATE, const THCTensor* self) {
  return (real*)THRawTensor_data(TH_RAW(self));
}

static inline THCStorage* THCTensor_(storage)(THC_UNUSED_STATE, const THCTensor* self) {
  return self->storage;
}

static inline ptrdiff_t THCTensor_(storageOffset)(THC_UNUSED_STATE, const THCTensor* self) {
  return self->storageOffset;
}

static inline int THCTensor_(nDimension)(THC_UNUSED_STATE, const THCTensor* self) {
  return self->nDimension;
}

static inline int64_t THCTensor_(size)(THC_UNUSED_STATE, const THCTensor* self, int dim) {
  return THRawTensor_size(TH_RAW(self), dim);
}

static inline int64_t THCTensor_(stride)(THC_UNUSED_STATE, const THCTensor* self, int dim) {
  return THRawTensor_stride(TH_RAW(self), dim);
}

static inline ptrdiff_t THCTensor_(nElement)(THC_UNUSED_STATE, const THCTensor* self) {
  return THRawTensor_nElement(TH_RAW(self));
}

static inline int THCTensor_(isContiguous)(THC_UNUSED_STATE, const THCTensor* self) {
  return THRawTensor_isContiguous(TH_RAW(self));
}

static inline int THCTensor_(isSameSizeAs)(THC_UNUSED_STATE, const THCTensor* self,
                                           const THCTensor* other) {
  return THRawTensor_isSameSizeAs(TH_RAW(self), TH_RAW(other));
}

// Resizing. A tensor that already has the sizes keeps its strides; any other becomes contiguous.

static inline void THCTensor_(resizeNd)(THC_UNUSED_STATE, THCTensor* self, int nDimension,
                                        const int64_t* size, const int64_t* stride) {
  THRawTensor_resizeNd(TH_RAW(self), nDimension, size, stride);
}

static inline void THCTensor_(resize)(THC_UNUSED_STATE, THCTensor* self, THLongStorage* size,
                                      THLongStorage* stride) {
  THArgCheck(!stride || stride->size == size->size, 3, "expected one stride for each size");
  THRawTensor_resizeNd(TH_RAW(self), (int)size->size, size->data, stride ? stride->data : NULL);
}

static inline void THCTensor_(resizeAs)(THC_UNUSED_STATE, THCTensor* self, const THCTensor* src) {
  THRawTensor_resizeNd(TH_RAW(self), src->nDimension, src->size, NULL);
}

static inline void THCTensor_(resize1d)(THC_UNUSED_STATE, THCTensor* self, int64_t size0) {
  const int64_t size[] = {size0};
  THRawTensor_resizeNd(TH_RAW(self), 1, size, NULL);
}

static inline void THCTensor_(resize2d)(THC_UNUSED_STATE, THCTensor* self, int64_t size0,
                                        int64_t size1) {
  const int64_t size[] = {size0, size1};
  THRawTensor_resizeNd(TH_RAW(self), 2, size, NULL);
}

static inline void THCTensor_(resize3d)(THC_UNUSED_STATE, THCTensor* self, int64_t size0,
                                        int64_t size1, int64_t size2) {
  const int64_t size[] = {size0, size1, size2};
  THRawTensor_resizeNd(TH_RAW(self), 3, size, NULL);
}

static inline void THCTensor_(resize4d)(THC_UNUSED_STATE, THCTensor* self, int64_t size0,
                                        int64_t size1, int64_t size2, int64_t size3) {
  const int64_t size[] = {size0, size1, size2, size3};
  THRawTensor_resizeNd(TH_RAW(self), 4, size, NULL);
}

static inline void THCTensor_(resize5d)(THC_UNUSED_STATE, THCTensor* self, int64_t size0,
                                        int64_t size1, int64_t size2, int64_t size3,
                                        int64_t size4) {
  const int64_t size[] = {size0, size1, size2, size3, size4};
  THRawTensor_resizeNd(TH_RAW(self), 5, size, NULL);
}

// Views. NULL for `src` means `self`.

static inline void THCTensor_(set)(THC_UNUSED_STATE, THCTensor* self, THCTensor* src) {
  THRawTensor_set(TH_RAW(self), TH_RAW(src));
}

static inline THCTensor* THCTensor_(newWithTensor)(THC_UNUSED_STATE, THCTensor* self) {
  return (THCTensor*)THRawTensor_newWithTensor(TH_RAW(self));
}

static inline void THCTensor_(narrow)(THC_UNUSED_STATE, THCTensor* self, THCTensor* src, int dim,
                                      int64_t first, int64_t size) {
  THRawTensor_narrow(TH_RAW(self), TH_RAW(src), dim, first, size);
}

static inline THCTensor* THCTensor_(newNarrow)(THC_UNUSED_STATE, THCTensor* self, int dim,
                                               int64_t first, int64_t size) {
  return (THCTensor*)THRawTensor_newNarrow(TH_RAW(self), dim, first, size);
}

static inline void THCTensor_(select)(THC_UNUSED_STATE, THCTensor* self, THCTensor* src, int dim,
                                      int64_t index) {
  THRawTensor_select(TH_RAW(self), TH_RAW(src), dim, index);
}

static inline THCTensor* THCTensor_(newSelect)(THC_UNUSED_STATE, THCTensor* self, int dim,
                                               int64_t index) {
  return (THCTensor*)THRawTensor_newSelect(TH_RAW(self), dim, index);
}

static inline void THCTensor_(transpose)(THC_UNUSED_STATE, THCTensor* self, THCTensor* src,
                                         int dim1, int dim2) {
  THRawTensor_transpose(TH_RAW(self), TH_RAW(src), dim1, dim2);
}

static inline THCTensor* THCTensor_(newTranspose)(THC_UNUSED_STATE, THCTensor* self, int dim1,
                                                  int dim2) {
  return (THCTensor*)THRawTensor_newTranspose(TH_RAW(self), dim1, dim2);
}

// Elements. copy needs equal element counts, not equal shapes.

static inline void THCTensor_(copy)(THCState* state, THCTensor* self, THCTensor* src) {
  THCRawTensor_copy(state, TH_RAW(self), TH_RAW(src));
}

static inline void THCTensor_(fill)(THCState* state, THCTensor* self, real value) {
  THCRawTensor_fill(state, TH_RAW(self), &value);
}

static inline void THCTensor_(zero)(THCState* state, THCTensor* self) {
  const uint64_t zero = 0;
  THCRawTensor_fill(state, TH_RAW(self), &zero);
}

static inline THCTensor* THCTensor_(newClone)(THCState* state, THCTensor* self) {
  return (THCTensor*)THCRawTensor_newClone(state, TH_RAW(self));
}

static inline THCTensor* THCTensor_(newContiguous)(THCState* state, THCTensor* self) {
  if (!THCTensor_(isContiguous)(state, self)) return THCTensor_(newClone)(state, self);
  THCTensor_(retain)(state, self);
  return self;
}

static inline void THCTensor_(freeCopyTo)(THCState* state, THCTensor* self, THCTensor* dst) {
  THCTensor_(copy)(state, dst, self);
  THCTensor_(free)(state, self);
}

#endif
