#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorLerp.c"
#else

// One thread, whatever the size.
void THTensor_(lerp)(THTensor* result, THTensor* start, THTensor* end, real weight) {
  THTensor_(resizeAs)(result, start);
  TH_TENSOR_APPLY3(real, result, real, start, real, end,
                   *result_data = *start_data + weight * (*end_data - *start_data););
}

#endif
