// Checks a call on lists as a whole, and then sends each member down one of two routes.
//
//   fast  members of one device go to a multi-tensor kernel together, whatever their dtypes
//   slow  a member is a pointwise call of its own
//
// A profile shows which ran, as "atenport::fast_route" and "atenport::slow_route".
#pragma once

#include "common/pointwise.h"
#include "foreach.h"

namespace atenport {

// One member's call. It borrows all that it is given: a long list spends its time on copies.
class Task {
 public:
  Task(const at::Tensor& self, Input other, const at::Scalar& factor, at::ScalarType dtype)
      : factor(&factor), dtype(dtype), count_(2), inputs_{self, other, other} {}
  Task(const at::Tensor& self, Input a, Input b, const at::Scalar& factor, at::ScalarType dtype)
      : factor(&factor), dtype(dtype), count_(3), inputs_{self, a, b} {}

  c10::ArrayRef<Input> inputs() const { return {inputs_, count_}; }
  const at::Tensor& self() const { return *inputs_[0].tensor; }

  const at::Scalar* factor;
  at::ScalarType dtype;

 private:
  uint8_t count_;
  Input inputs_[kMaxInputs];
};

// Returns the results, which mean nothing in place. If it raises over its arguments, no tensor has
// changed.
std::vector<at::Tensor> run_tasks(const char* op, Operation operation, c10::ArrayRef<Task> tasks,
                                  bool in_place);

}  // namespace atenport
