#include <ATen/Parallel.h>

#include <algorithm>

#include "kernel.h"

namespace atenport::cpu {
namespace {

void triu(const Triu& call) {
  const int64_t columns = call.columns, to_step = call.out.step, from_step = call.self.step;
  AT_DISPATCH_ALL_TYPES(call.dtype, "triu", [&] {
    at::parallel_for(0, call.numel / columns, 32768 / columns, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        auto* to = static_cast<scalar_t*>(call.out.data) + call.out.start(line);
        const auto* from = static_cast<scalar_t*>(call.self.data) + call.self.start(line);
        const int64_t split = std::clamp<int64_t>(line % call.rows + call.diagonal, 0, columns);
        for (int64_t c = 0; c < split; ++c) to[c * to_step] = 0;
        for (int64_t c = split; c < columns; ++c) to[c * to_step] = from[c * from_step];
      }
    });
  });
}

}  // namespace

ATENPORT_KERNEL(triu_kernel, cpu, triu);

}  // namespace atenport::cpu
