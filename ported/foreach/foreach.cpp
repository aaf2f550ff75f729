// The foreach ops: what each means for one member, and what it refuses.
#include "common/registration.h"

#include <c10/core/DefaultDtype.h>

#include "addc/checks.h"
#include "arithmetic/checks.h"
#include "routes.h"

namespace atenport {
namespace {

using at::Scalar;
using at::Tensor;
using at::TensorList;
using Scalars = c10::ArrayRef<Scalar>;

// Each describes one member. Its second operand is a number or a tensor.
struct Add {
  static constexpr const char* kName = "foreach_add";
  static constexpr Operation kOperation = Operation::kAdd;

  static Task task(const Tensor& self, Input other, const Scalar& alpha) {
    const at::ScalarType dtype = result_type({self, other});
    check_alpha(kName, alpha, dtype);
    return {self, other, alpha, dtype};
  }
};

struct Sub {
  static constexpr const char* kName = "foreach_sub";
  static constexpr Operation kOperation = Operation::kAdd;

  // Negating the least int64 wraps, which is right only if the result wraps too.
  struct Factor {
    explicit Factor(const Scalar& alpha) : alpha(alpha), wrapped(alpha), exact(alpha) {
      if (alpha.isSymbolic() || alpha.isBoolean()) return;  // The call is fake, or refused.
      wrapped = -alpha;
      exact = alpha.isIntegral(false) ? Scalar(-alpha.toDouble()) : wrapped;
    }
    Scalar alpha, wrapped, exact;
  };

  static Task task(const Tensor& self, Input other, const Factor& factor) {
    const bool other_is_bool =
        other.tensor ? other.tensor->scalar_type() == at::kBool : other.number->isBoolean();
    TORCH_CHECK(self.scalar_type() != at::kBool && !other_is_bool,
                "foreach_sub: subtraction with a bool tensor or a bool scalar is not supported. "
                "To invert a mask, use logical_not()");
    const at::ScalarType dtype = result_type({self, other});
    check_alpha(kName, factor.alpha, dtype);
    return {self, other, isIntegralType(dtype, true) ? factor.wrapped : factor.exact, dtype};
  }
};

struct Mul {
  static constexpr const char* kName = "foreach_mul";
  static constexpr Operation kOperation = Operation::kMul;

  static Task task(const Tensor& self, Input other, const Scalar& one) {
    return {self, other, one, result_type({self, other})};
  }
};

struct Div {
  static constexpr const char* kName = "foreach_div";
  static constexpr Operation kOperation = Operation::kDiv;

  static Task task(const Tensor& self, Input other, const Scalar& one) {
    const at::ScalarType dtype = result_type({self, other});
    TORCH_CHECK_NOT_IMPLEMENTED(dtype != at::kComplexHalf,
                                "foreach_div is not implemented for 'ComplexHalf'");
    return {self, other, one,
            isIntegralType(dtype, true) ? c10::get_default_dtype_as_scalartype() : dtype};
  }
};

struct Addcmul {
  static constexpr const char* kName = "foreach_addcmul";
  static constexpr Operation kOperation = Operation::kAddcmul;
  static constexpr auto check = check_addcmul;
};

struct Addcdiv {
  static constexpr const char* kName = "foreach_addcdiv";
  static constexpr Operation kOperation = Operation::kAddcdiv;
  static constexpr auto check = check_addcdiv;
};

// An argument is either a list with an element for each member, or one value for all of them.
template <class T>
const T& of_member(c10::ArrayRef<T> list, size_t index) {
  return list[index];
}

template <class T>
const T& of_member(const T& shared, size_t) {
  return shared;
}

template <class T>
void check_fits(const char* op, c10::ArrayRef<T> list, size_t members) {
  TORCH_CHECK(list.size() == members, op, ": the lists must have the same length, but have ",
              members, " and ", list.size());
}

void check_fits(const char*, const Scalar&, size_t) {}

void check_fits(const char* op, const Tensor& shared, size_t) {
  TORCH_CHECK(shared.dim() == 0, op, ": a single tensor operand must be 0-dim, but has ",
              shared.dim(), " dimensions");
}

template <class Op, bool InPlace, class MakeTask, class... Arguments>
auto for_each(const MakeTask& make_task, TensorList self, const Arguments&... arguments) {
  TORCH_CHECK(!self.empty(), Op::kName, ": the list must have at least one tensor");
  (check_fits(Op::kName, arguments, self.size()), ...);
  std::vector<Task> tasks;
  tasks.reserve(self.size());
  for (size_t i = 0; i < self.size(); ++i)
    tasks.push_back(make_task(self[i], of_member(arguments, i)...));
  auto results = run_tasks(Op::kName, Op::kOperation, tasks, InPlace);
  if constexpr (!InPlace) return results;
}

template <class Op, bool InPlace, class Other>
auto scaled(TensorList self, Other other, const Scalar& alpha) {
  const std::conditional_t<std::is_same_v<Op, Sub>, Sub::Factor, Scalar> factor(alpha);
  auto task = [&](const Tensor& self, Input other) { return Op::task(self, other, factor); };
  return for_each<Op, InPlace>(task, self, other);
}

template <class Op, bool InPlace, class Other>
auto binary(TensorList self, Other other) {
  return scaled<Op, InPlace, Other>(self, other, 1);
}

template <class Op, bool InPlace, class Value>
auto ternary(TensorList self, TensorList tensor1, TensorList tensor2, Value value) {
  auto task = [](const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& value) {
    Op::check(self, a, b);
    return Task{self, a, b, value, result_type({self, a, b})};
  };
  return for_each<Op, InPlace>(task, self, tensor1, tensor2, value);
}

std::vector<Scalar> unpacked(const char* op, const Tensor& packed) {
  TORCH_CHECK(packed.dim() == 1 && !packed.is_cuda(), op,
              ": scalars must be a 1-D tensor on the CPU");
  std::vector<Scalar> scalars(packed.sym_size(0).guard_int(__FILE__, __LINE__), 1);
  if (packed.is_meta()) return scalars;
  const Tensor plain = packed.resolve_conj().resolve_neg();
  ATENPORT_DISPATCH_ALL(plain.scalar_type(), "foreach", [&] {
    for (size_t i = 0; i < scalars.size(); ++i)
      scalars[i] = plain.const_data_ptr<scalar_t>()[i * plain.stride(0)];
  });
  return scalars;
}

template <class Op, bool InPlace>
auto packed(TensorList self, TensorList tensor1, TensorList tensor2, const Tensor& scalars) {
  return ternary<Op, InPlace, Scalars>(self, tensor1, tensor2, unpacked(Op::kName, scalars));
}

// The second operand, or an addc op's factor, under whichever name its overload gives it.
Tensor operand(const Tensor& grad, const Saved& saved) {
  for (const char* name : {"other", "scalar", "scalars", "value"}) {
    if (!saved.has(name)) continue;
    const at::ScalarType wide = grad.is_complex() ? at::kComplexDouble : at::kDouble;
    if (!saved[name].isTensor())
      return grad.new_full({}, saved.scalar(name), at::dtype(wide).device(at::kCPU));
    return name == std::string("other") ? saved.tensor(name)
                                        : saved.tensor(name).select(0, saved.member);
  }
  TORCH_INTERNAL_ASSERT(false);
}

Tensor conj_of(const char* name, const Tensor& grad, const Saved& saved) {
  return saved.tensor(name).to(grad.scalar_type()).conj();
}

Tensor times_operand(const Tensor& grad, const Saved& saved) {
  return grad.mul(operand(grad, saved).conj());
}

Tensor over_operand(const Tensor& grad, const Saved& saved) {
  return grad.div(operand(grad, saved).conj());
}

Tensor times_alpha(const Tensor& grad, const Saved& saved) {
  return grad.mul(saved.scalar("alpha").conj());
}

#define FORMULA(expression) [](const Tensor& grad, const Saved& saved) { return expression; }

const Gradient kUnchanged{"self", {}, FORMULA(grad)};
const Gradients kAdd{kUnchanged, {"other", {}, times_alpha}};
const Gradients kSub{kUnchanged, {"other", {}, FORMULA(times_alpha(grad, saved).neg())}};
const Gradients kMul{{"self", {"other"}, times_operand},
                     {"other", {"self"}, FORMULA(grad.mul(conj_of("self", grad, saved)))}};
const Gradients kDiv{
    {"self", {"other"}, over_operand},
    {"other",
     {"self", "other"},
     FORMULA(
         over_operand(over_operand(grad, saved).mul(conj_of("self", grad, saved)), saved).neg())}};
const Gradients kAddcmul{
    kUnchanged,
    {"tensor1",
     {"tensor2", "scalars"},
     FORMULA(times_operand(grad, saved).mul(conj_of("tensor2", grad, saved)))},
    {"tensor2",
     {"tensor1", "scalars"},
     FORMULA(times_operand(grad, saved).mul(conj_of("tensor1", grad, saved)))}};
const Gradients kAddcdiv{
    kUnchanged,
    {"tensor1",
     {"tensor2", "scalars"},
     FORMULA(times_operand(grad, saved).div(conj_of("tensor2", grad, saved)))},
    {"tensor2", {"tensor1", "tensor2", "scalars"}, [](const Tensor& grad, const Saved& saved) {
       const Tensor divisor = conj_of("tensor2", grad, saved);
       return times_operand(grad, saved)
           .mul(conj_of("tensor1", grad, saved).div(divisor).div(divisor))
           .neg();
     }}};

template <class Op, bool InPlace>
void implement_overloads(torch::Library& library, const Gradients& gradients) {
  const std::string prefix = std::string(Op::kName) + (InPlace ? "_." : ".");
  auto add = [&]<auto Function>(const char* overload) {
    implement_for_lists<Function>(library, (prefix + overload).c_str(), gradients);
  };
  if constexpr (inputs_of(Op::kOperation) == 3) {
    add.template operator()<&ternary<Op, InPlace, const Scalar&>>("Scalar");
    add.template operator()<&ternary<Op, InPlace, Scalars>>("ScalarList");
    add.template operator()<&packed<Op, InPlace>>("Tensor");
  } else {
    add.template operator()<&binary<Op, InPlace, const Scalar&>>("Scalar");
    add.template operator()<&binary<Op, InPlace, Scalars>>("ScalarList");
    if constexpr (Op::kOperation == Operation::kAdd) {
      add.template operator()<&scaled<Op, InPlace, TensorList>>("List");
      add.template operator()<&scaled<Op, InPlace, const Tensor&>>("Tensor");
    } else {
      add.template operator()<&binary<Op, InPlace, TensorList>>("List");
      add.template operator()<&binary<Op, InPlace, const Tensor&>>("Tensor");
    }
  }
}

template <class Op>
void implement_op(torch::Library& library, const Gradients& gradients) {
  implement_overloads<Op, false>(library, gradients);
  implement_overloads<Op, true>(library, gradients);
}

}  // namespace

ATENPORT_LIBRARY(library) {
  implement_op<Add>(library, kAdd);
  implement_op<Sub>(library, kSub);
  implement_op<Mul>(library, kMul);
  implement_op<Div>(library, kDiv);
  implement_op<Addcmul>(library, kAddcmul);
  implement_op<Addcdiv>(library, kAddcdiv);
}

}  // namespace atenport
