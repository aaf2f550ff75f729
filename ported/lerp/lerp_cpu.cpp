#include "common/cpu/loops.h"
#include "lerp.h"

namespace atenport::cpu {
namespace {

void lerp(const Pointwise& call, c10::ArrayRef<c10::Scalar>) {
  ATENPORT_DISPATCH_FLOATS(call.dtype, "lerp", [&] {
    loop<scalar_t, 3>(call, [](auto self, auto end, auto weight) {
      using V = decltype(self);
      if constexpr (c10::is_complex<scalar_t>::value) {
        return per_lane(lerped<scalar_t>, self, end, weight);
      } else {
        const V near_self = weight < V(0.5);
        return fmadd(V::blendv(weight - V(1), weight, near_self), end - self,
                     V::blendv(end, self, near_self));
      }
    });
  });
}

}  // namespace

ATENPORT_KERNEL(lerp_kernel, cpu, lerp);

}  // namespace atenport::cpu
