// What the fast route hands to a device: many pointwise calls with one operation.
#pragma once

#include <vector>

#include "addc/addc.h"
#include "arithmetic/arithmetic.h"
#include "common/kernel.h"

namespace atenport {

enum class Operation { kAdd, kMul, kDiv, kAddcmul, kAddcdiv };

constexpr int kMaxInputs = 3;
constexpr int kMaxMemberDims = 4;

constexpr int inputs_of(Operation operation) {
  return operation == Operation::kAddcmul || operation == Operation::kAddcdiv ? 3 : 2;
}

inline PointwiseKernel div_kernel;  // Inputs: self, other.

inline const PointwiseKernel& pointwise_kernel_of(Operation operation) {
  const PointwiseKernel* kernels[] = {&add_kernel, &mul_kernel, &div_kernel, &addcmul_kernel,
                                      &addcdiv_kernel};
  return *kernels[static_cast<int>(operation)];
}

// How the second input is given.
enum class Second : uint8_t { kElements, kRepeated, kConstant };

struct Member {
  c10::ScalarType dtype;
  c10::ScalarType input_dtypes[kMaxInputs];  // They differ from `dtype` only if that is float.
  Second second = Second::kElements;
  int layout = -1;  // Its place in Batch::layouts, or -1 if all its tensors are dense and alike.
  int64_t numel;
  int64_t address[1 + kMaxInputs];       // The output, then the inputs.
  const c10::Scalar *constant, *factor;  // Most members share theirs, so they convert only once.

  bool casts(int inputs) const {
    return std::any_of(input_dtypes, input_dtypes + inputs, [&](auto own) { return own != dtype; });
  }
};

// No member writes what another uses, so they can run in any order.
struct Batch {
  Operation operation;
  std::vector<Member> members;
  std::vector<Layout> layouts;  // Without the constant, if there is one.
};

inline Kernel<void(const Batch&)> foreach_kernel;

// Runs its last argument with `scalar_t` set to a type that promotes to float.
#define ATENPORT_DISPATCH_UP_TO_FLOAT(dtype, ...)                                 \
  AT_DISPATCH_SWITCH(dtype, "foreach",                                            \
                     AT_DISPATCH_CASE_INTEGRAL_TYPES_AND(c10::kBool, __VA_ARGS__) \
                         AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(__VA_ARGS__))

}  // namespace atenport
