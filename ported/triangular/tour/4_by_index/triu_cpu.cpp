#include <ATen/Dispatch.h>
#include <ATen/Parallel.h>

#include "kernel.h"

void triu_cpu(const at::TensorBase& out, const at::TensorBase& self, int64_t diagonal) {
  const int64_t rows = self.size(1), columns = self.size(2);
  AT_DISPATCH_ALL_TYPES(self.scalar_type(), "triu", [&] {
    auto results = out.accessor<scalar_t, 3>();
    const auto inputs = self.accessor<const scalar_t, 3>();
    at::parallel_for(0, self.size(0) * rows, 32768 / columns, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t matrix = line / rows, row = line % rows;
        auto to = results[matrix][row];
        const auto from = inputs[matrix][row];
        const int64_t split = std::clamp<int64_t>(row + diagonal, 0, columns);
        for (int64_t c = 0; c < split; ++c) to[c] = 0;
        for (int64_t c = split; c < columns; ++c) to[c] = from[c];
      }
    });
  });
}
