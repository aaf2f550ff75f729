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

// One member's call. It borrows its inputs.
struct Task {
  c10::SmallVector<Input, kMaxInputs> inputs;
  at::Scalar factor;
  at::ScalarType dtype;

  const at::Tensor& self() const { return *inputs[0].tensor; }
};

// Returns the results, or nothing in place. If it raises over its arguments, no tensor has changed.
std::vector<at::Tensor> run_tasks(const char* op, Operation operation, c10::ArrayRef<Task> tasks,
                                  bool in_place);

}  // namespace atenport
