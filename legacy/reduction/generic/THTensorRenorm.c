#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorRenorm.c"
#else

// The total is a real, so a long float slice loses digits, and large values overflow.
static real THTensor_(sliceNorm)(THTensor* slice, real p) {
  real total = 0;
  if (p == INFINITY) {
    // The element after a NaN replaces it, and all that came before.
    TH_TENSOR_APPLY(real, slice, total = THMax(total, fabs(*slice_data)););
    return total;
  }
  if (p == 1) {
    TH_TENSOR_APPLY(real, slice, total += fabs(*slice_data););
  } else if (p == 2) {
    TH_TENSOR_APPLY(real, slice, total += (accreal)*slice_data * *slice_data;);
  } else {
#ifdef TH_REAL_IS_FLOAT
    TH_TENSOR_APPLY(real, slice, total += powf(fabsf(*slice_data), p););
#else
    TH_TENSOR_APPLY(real, slice, total += pow(fabs(*slice_data), p););
#endif
  }
  return pow(total, 1 / p);
}

void THTensor_(renorm)(THTensor* result, THTensor* self, real p, int dim, real maxnorm) {
  THRenorm_check(TH_RAW(self), p, dim);
  THTensor_(resizeAs)(result, self);
  for (int64_t i = 0; i < self->size[dim]; i++) {
    THTensor* from = THTensor_(newSelect)(self, dim, i);
    THTensor* to = THTensor_(newSelect)(result, dim, i);
    const real norm = THTensor_(sliceNorm)(from, p);
    if (norm > maxnorm) {
      const real scale = maxnorm / (norm + TH_RENORM_EPSILON);
      TH_TENSOR_APPLY2(real, to, real, from, *to_data = *from_data * scale;);
    } else {
      THTensor_(copy)(to, from);
    }
    THTensor_(free)(to);
    THTensor_(free)(from);
  }
}

#endif
