// Shows a scan's plan to scan_plans.py. Nothing here needs a GPU.
#include "cumulative/tiling.cuh"

using namespace atenport;

// `dims` has a size, the output's stride and the input's for each of three dims, the scanned one
// first. `plan` gets the bytes of shared memory, the tile's two sizes, and the threads in use.
extern "C" __attribute__((visibility("default"))) void plan_scan(int64_t item_size,
                                                                 const int64_t* dims,
                                                                 int64_t input_offset, int64_t room,
                                                                 int64_t* plan) {
  auto dim = [&](int d) {
    return Dim{dims[3 * d], {dims[3 * d + 1] * item_size, dims[3 * d + 2] * item_size}};
  };
  Scan call{c10::kByte, dim(0), {2, item_size, {0, input_offset * item_size}, {dim(1), dim(2)}}};
  call.chains.coalesce();
  atenport::cuda::ScanTiling::within(call, room)
      .for_each_launch([&](const auto& tiles, const auto& out, const auto&) {
        plan[0] = out.start + out.bytes;
        plan[1] = tiles.size.along;
        plan[2] = tiles.size.across;
        plan[3] = tiles.parts * tiles.width.divisor;
      });
}
