#include <ATen/Dispatch.h>
#include <ATen/Parallel.h>

#include "triple.h"

namespace {

template <class T, class Index>
void cross_all(const Triples& call) {
  at::parallel_for(0, call.count, /*grain_size=*/8192, [&](int64_t begin, int64_t end) {
    for (int64_t triple = begin; triple < end; ++triple) cross_triple<T>(call, Index(triple));
  });
}

}  // namespace

void cross_cpu(const Triples& call) {
  AT_DISPATCH_ALL_TYPES(call.dtype, "cross", [&] {
    call.fits_32_bits ? cross_all<scalar_t, int32_t>(call) : cross_all<scalar_t, int64_t>(call);
  });
}
