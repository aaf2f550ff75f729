#include "addc.h"
#include "common/cpu/loops.h"

namespace atenport::cpu {
namespace {

void addcdiv(const Pointwise& call, c10::ArrayRef<c10::Scalar> factors) {
  ATENPORT_DISPATCH_FLOATS(call.dtype, "addcdiv", [&] {
    const auto value = splat<scalar_t>(factors[0]);
    loop<scalar_t, 3>(call, [value](auto self, auto a, auto b) { return self + value * a / b; });
  });
}

void addcmul(const Pointwise& call, c10::ArrayRef<c10::Scalar> factors) {
  ATENPORT_DISPATCH_NUMBERS(call.dtype, "addcmul", [&] {
    const auto value = splat<scalar_t>(factors[0]);
    loop<scalar_t, 3>(call, [value](auto self, auto a, auto b) { return self + value * a * b; });
  });
}

}  // namespace

ATENPORT_KERNEL(addcdiv_kernel, cpu, addcdiv);
ATENPORT_KERNEL(addcmul_kernel, cpu, addcmul);

}  // namespace atenport::cpu
