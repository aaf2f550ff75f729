#include "arithmetic.h"
#include "common/cpu/loops.h"

namespace atenport::cpu {
namespace {

void add(const Pointwise& call, c10::ArrayRef<c10::Scalar> factors) {
  ATENPORT_DISPATCH_ALL(call.dtype, "add", [&] {
    const auto alpha = splat<scalar_t>(factors[0]);
    loop<scalar_t, 2>(call, [alpha](auto self, auto other) { return fmadd(other, alpha, self); });
  });
}

void mul(const Pointwise& call, c10::ArrayRef<c10::Scalar>) {
  ATENPORT_DISPATCH_ALL(call.dtype, "mul", [&] {
    loop<scalar_t, 2>(call, [](auto self, auto other) { return self * other; });
  });
}

void muladd(const Pointwise& call, c10::ArrayRef<c10::Scalar>) {
  ATENPORT_DISPATCH_ALL(call.dtype, "muladd", [&] {
    loop<scalar_t, 3>(call, [](auto self, auto other, auto c) { return fmadd(self, other, c); });
  });
}

}  // namespace

ATENPORT_KERNEL(add_kernel, cpu, add);
ATENPORT_KERNEL(mul_kernel, cpu, mul);
ATENPORT_KERNEL(muladd_kernel, cpu, muladd);

}  // namespace atenport::cpu
