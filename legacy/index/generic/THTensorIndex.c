#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorIndex.c"
#else

// One slice at a time, in order. Of two equal indices the later wins, and one that is out of range
// raises with the earlier slices already written.

void THTensor_(indexFill)(THTensor* result, THTensor* self, int dim, THLongTensor* index,
                          real value) {
  THTensor_(resizeAs)(result, self);
  const int64_t count = THIndex_checkedCount(TH_RAW(result), dim, TH_RAW(index));
  THTensor_(copy)(result, self);
  const int64_t* indices = THLongTensor_data(index);
  real* data = THTensor_(data)(result);
  for (int64_t i = 0; i < count; i++) {
    const int64_t position = checkedIndex(indices[i * index->stride[0]], result->size[dim]);
    if (result->nDimension <= 1) {
      data[position * result->stride[0]] = value;
    } else {
      THTensor* slice = THTensor_(newSelect)(result, dim, position);
      THTensor_(fill)(slice, value);
      THTensor_(free)(slice);
    }
  }
}

void THTensor_(indexCopy)(THTensor* result, THTensor* self, int dim, THLongTensor* index,
                          THTensor* source) {
  THTensor_(resizeAs)(result, self);
  const int64_t count = THIndex_checkedCount(TH_RAW(result), dim, TH_RAW(index));
  THIndex_checkSource(TH_RAW(result), dim, count, TH_RAW(source));
  THTensor_(copy)(result, self);
  const int64_t* indices = THLongTensor_data(index);
  const real* sourceData = THTensor_(data)(source);
  real* data = THTensor_(data)(result);
  for (int64_t i = 0; i < count; i++) {
    const int64_t position = checkedIndex(indices[i * index->stride[0]], result->size[dim]);
    if (result->nDimension <= 1) {
      data[position * result->stride[0]] = sourceData[i * source->stride[0]];
    } else {
      THTensor* to = THTensor_(newSelect)(result, dim, position);
      THTensor* from = THTensor_(newSelect)(source, dim, i);
      THTensor_(copy)(to, from);
      THTensor_(free)(from);
      THTensor_(free)(to);
    }
  }
}

#endif
