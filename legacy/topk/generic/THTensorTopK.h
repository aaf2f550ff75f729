#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/THTensorTopK.h"
#else

// The k largest or smallest elements of each slice along `dim`, and their positions. Equal elements
// come in any order, and a NaN leaves the whole slice in any order.
TH_API void THTensor_(topk)(THTensor* values, THLongTensor* indices, THTensor* self, int64_t k,
                            int dim, int largest, int sorted);

#endif
