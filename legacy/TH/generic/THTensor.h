#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensor.h"
#else

typedef struct THTensor {
  TH_TENSOR_MEMBERS(THStorage)
} THTensor;

// Creation and ownership. Whatever a new* function returns, the caller frees.

static inline THTensor* THTensor_(newWithSizeNd)(int nDimension, const int64_t* size) {
  return (THTensor*)THRawTensor_new(sizeof(real), nDimension, size, &THDefaultAllocator, NULL);
}

static inline THTensor* THTensor_(newWithSize1d)(int64_t size0) {
  const int64_t size[] = {size0};
  return THTensor_(newWithSizeNd)(1, size);
}

static inline THTensor* THTensor_(newWithSize2d)(int64_t size0, int64_t size1) {
  const int64_t size[] = {size0, size1};
  return THTensor_(newWithSizeNd)(2, size);
}

static inline THTensor* THTensor_(newWithSize3d)(int64_t size0, int64_t size1, int64_t size2) {
  const int64_t size[] = {size0, size1, size2};
  return THTensor_(newWithSizeNd)(3, size);
}

static inline THTensor* THTensor_(newWithSize4d)(int64_t size0, int64_t size1, int64_t size2,
                                                 int64_t size3) {
  const int64_t size[] = {size0, size1, size2, size3};
  return THTensor_(newWithSizeNd)(4, size);
}

static inline THTensor* THTensor_(new)(void) {
  return THTensor_(newWithSize1d)(0);
}

static inline THTensor* THTensor_(newWithStorageNd)(THStorage* storage, ptrdiff_t storageOffset,
                                                    int nDimension, const int64_t* size,
                                                    const int64_t* stride) {
  return (THTensor*)THRawTensor_newWithStorage((THRawStorage*)storage, storageOffset, nDimension,
                                               size, stride);
}

static inline void THTensor_(retain)(THTensor* self) {
  THRawTensor_retain(TH_RAW(self));
}

static inline void THTensor_(free)(THTensor* self) {
  THRawTensor_free(TH_RAW(self));
}

// Queries.

static inline real* THTensor_(data)(const THTensor* self) {
  return (real*)THRawTensor_data(TH_RAW(self));
}

static inline THStorage* THTensor_(storage)(const THTensor* self) {
  return self->storage;
}

static inline ptrdiff_t THTensor_(storageOffset)(const THTensor* self) {
  return self->storageOffset;
}

static inline int THTensor_(nDimension)(const THTensor* self) {
  return self->nDimension;
}

static inline int64_t THTensor_(size)(const THTensor* self, int dim) {
  return THRawTensor_size(TH_RAW(self), dim);
}

static inline int64_t THTensor_(stride)(const THTensor* self, int dim) {
  return THRawTensor_stride(TH_RAW(self), dim);
}

static inline ptrdiff_t THTensor_(nElement)(const THTensor* self) {
  return THRawTensor_nElement(TH_RAW(self));
}

static inline int THTensor_(isContiguous)(const THTensor* self) {
  return THRawTensor_isContiguous(TH_RAW(self));
}

static inline int THTensor_(isSameSizeAs)(const THTensor* self, const THTensor* other) {
  return THRawTensor_isSameSizeAs(TH_RAW(self), TH_RAW(other));
}

// Resizing. A tensor that already has the sizes keeps its strides; any other becomes contiguous.

static inline void THTensor_(resizeNd)(THTensor* self, int nDimension, const int64_t* size,
                                       const int64_t* stride) {
  THRawTensor_resizeNd(TH_RAW(self), nDimension, size, stride);
}

static inline void THTensor_(resize)(THTensor* self, THLongStorage* size, THLongStorage* stride) {
  THArgCheck(!stride || stride->size == size->size, 3, "expected one stride for each size");
  THRawTensor_resizeNd(TH_RAW(self), (int)size->size, size->data, stride ? stride->data : NULL);
}

static inline void THTensor_(resizeAs)(THTensor* self, const THTensor* src) {
  THRawTensor_resizeNd(TH_RAW(self), src->nDimension, src->size, NULL);
}

static inline void THTensor_(resize1d)(THTensor* self, int64_t size0) {
  const int64_t size[] = {size0};
  THRawTensor_resizeNd(TH_RAW(self), 1, size, NULL);
}

static inline void THTensor_(resize2d)(THTensor* self, int64_t size0, int64_t size1) {
  const int64_t size[] = {size0, size1};
  THRawTensor_resizeNd(TH_RAW(self), 2, size, NULL);
}

static inline void THTensor_(resize3d)(THTensor* self, int64_t size0, int64_t size1,
                                       int64_t size2) {
  const int64_t size[] = {size0, size1, size2};
  THRawTensor_resizeNd(TH_RAW(self), 3, size, NULL);
}

static inline void THTensor_(resize4d)(THTensor* self, int64_t size0, int64_t size1, int64_t size2,
                                       int64_t size3) {
  const int64_t size[] = {size0, size1, size2, size3};
  THRawTensor_resizeNd(TH_RAW(self), 4, size, NULL);
}

static inline void THTensor_(resize5d)(THTensor* self, int64_t size0, int64_t size1, int64_t size2,
                                       int64_t size3, int64_t size4) {
  const int64_t size[] = {size0, size1, size2, size3, size4};
  THRawTensor_resizeNd(TH_RAW(self), 5, size, NULL);
}

// Views. NULL for `src` means `self`.

static inline void THTensor_(set)(THTensor* self, THTensor* src) {
  THRawTensor_set(TH_RAW(self), TH_RAW(src));
}

static inline THTensor* THTensor_(newWithTensor)(THTensor* self) {
  return (THTensor*)THRawTensor_newWithTensor(TH_RAW(self));
}

static inline void THTensor_(narrow)(THTensor* self, THTensor* src, int dim, int64_t first,
                                     int64_t size) {
  THRawTensor_narrow(TH_RAW(self), TH_RAW(src), dim, first, size);
}

static inline THTensor* THTensor_(newNarrow)(THTensor* self, int dim, int64_t first, int64_t size) {
  return (THTensor*)THRawTensor_newNarrow(TH_RAW(self), dim, first, size);
}

static inline void THTensor_(select)(THTensor* self, THTensor* src, int dim, int64_t index) {
  THRawTensor_select(TH_RAW(self), TH_RAW(src), dim, index);
}

static inline THTensor* THTensor_(newSelect)(THTensor* self, int dim, int64_t index) {
  return (THTensor*)THRawTensor_newSelect(TH_RAW(self), dim, index);
}

static inline void THTensor_(transpose)(THTensor* self, THTensor* src, int dim1, int dim2) {
  THRawTensor_transpose(TH_RAW(self), TH_RAW(src), dim1, dim2);
}

static inline THTensor* THTensor_(newTranspose)(THTensor* self, int dim1, int dim2) {
  return (THTensor*)THRawTensor_newTranspose(TH_RAW(self), dim1, dim2);
}

// Elements. copy needs equal element counts, not equal shapes.

TH_API void THTensor_(copy)(THTensor* self, THTensor* src);
TH_API void THTensor_(fill)(THTensor* self, real value);
TH_API void THTensor_(zero)(THTensor* self);
TH_API THTensor* THTensor_(newClone)(THTensor* self);
TH_API THTensor* THTensor_(newContiguous)(THTensor* self);
TH_API void THTensor_(freeCopyTo)(THTensor* self, THTensor* dst);

#endif
