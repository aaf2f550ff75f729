#include <ATen/Dispatch.h>
#include <ATen/Parallel.h>

#include "criterion.h"

void criterion_cpu(const Criterion& call) {
  AT_DISPATCH_FLOATING_TYPES(call.scores.scalar_type(), "nll_loss", [&] {
    at::parallel_for(0, call.targets.numel(), /*grain_size=*/4096, [&](int64_t begin, int64_t end) {
      OneTarget<scalar_t> visit(call);
      for (int64_t number = begin; number < end; ++number) {
        TORCH_CHECK_INDEX(visit(number), "nll_loss: a target is out of range");
      }
    });
  });
}
