// A strided view of a storage with its element type erased: all that never touches an element.
//
// THFloatTensor, THCudaTensor and the rest have this layout with a typed `storage`, and their
// functions forward here. A tensor of no dimensions has one element; a new one has sizes {0}.
#pragma once

#include "THRawStorage.h"

// Set in a torch.utils.ffi extension, for the rules of PyTorch 0.4.0 and before: a tensor of no
// dimensions is the only empty one, and a list of sizes ends at the first that is not positive.
TH_API int THFfiEra;

#define TH_TENSOR_FIELDS(Extents, Storage) \
  Extents size;                            \
  Extents stride;                          \
  int nDimension;                          \
  Storage* storage;                        \
  ptrdiff_t storageOffset;                 \
  int refcount;

// may_alias is what makes a cast from a typed tensor legal.
typedef struct __attribute__((may_alias)) THRawTensor {
  TH_TENSOR_FIELDS(int64_t*, THRawStorage)
} THRawTensor;

#define TH_RAW(tensor) ((THRawTensor*)(tensor))

// Wherever `stride` is a parameter, NULL means contiguous. So does a negative one, for its
// dimension.
TH_API THRawTensor* THRawTensor_new(int elementSize, int nDimension, const int64_t* size,
                                    const THAllocator* allocator, void* context);
TH_API THRawTensor* THRawTensor_newWithStorage(THRawStorage* storage, ptrdiff_t storageOffset,
                                               int nDimension, const int64_t* size,
                                               const int64_t* stride);
TH_API void THRawTensor_retain(THRawTensor* self);
TH_API void THRawTensor_free(THRawTensor* self);

// Includes the storage offset.
TH_API void* THRawTensor_data(const THRawTensor* self);
TH_API int64_t THRawTensor_size(const THRawTensor* self, int dim);
TH_API int64_t THRawTensor_stride(const THRawTensor* self, int dim);
TH_API ptrdiff_t THRawTensor_nElement(const THRawTensor* self);
TH_API int THRawTensor_isContiguous(const THRawTensor* self);
TH_API int THRawTensor_isSameSizeAs(const THRawTensor* self, const THRawTensor* other);

// How PyTorch 1.0 asked for the earlier rules. A scalar is a vector of one element to all four, and
// an empty tensor has no dimensions to the first.
TH_API int THRawTensor_nDimensionLegacyAll(const THRawTensor* self);
TH_API int THRawTensor_nDimensionLegacyNoScalars(const THRawTensor* self);
TH_API int64_t THRawTensor_sizeLegacyNoScalars(const THRawTensor* self, int dim);
TH_API int64_t THRawTensor_strideLegacyNoScalars(const THRawTensor* self, int dim);

// The sizes as text, such as "[2 x 3]", for a message.
typedef struct THDescBuff {
  char str[64];
} THDescBuff;
TH_API THDescBuff THRawTensor_sizeDesc(const THRawTensor* self);

// A tensor that already has these sizes (and strides, if given) is left alone. The storage only
// ever grows. On an error the tensor is unchanged.
TH_API void THRawTensor_resizeNd(THRawTensor* self, int nDimension, const int64_t* size,
                                 const int64_t* stride);

// These make `self` a view of `src`. NULL for `src` means `self`.
TH_API void THRawTensor_set(THRawTensor* self, THRawTensor* src);
TH_API void THRawTensor_narrow(THRawTensor* self, THRawTensor* src, int dim, int64_t first,
                               int64_t size);
TH_API void THRawTensor_select(THRawTensor* self, THRawTensor* src, int dim, int64_t index);
TH_API void THRawTensor_transpose(THRawTensor* self, THRawTensor* src, int dim1, int dim2);

TH_API THRawTensor* THRawTensor_newWithTensor(THRawTensor* src);
TH_API THRawTensor* THRawTensor_newNarrow(THRawTensor* src, int dim, int64_t first, int64_t size);
TH_API THRawTensor* THRawTensor_newSelect(THRawTensor* src, int dim, int64_t index);
TH_API THRawTensor* THRawTensor_newTranspose(THRawTensor* src, int dim1, int dim2);
