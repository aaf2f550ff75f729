// Registers a port with the dispatcher: its kernels, its derivatives and the version bump.
// The schemas themselves come from op.yaml.
//
// Include this first: torch's headers below are then read precompiled, in half the time.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include "common/gradients.h"

namespace atenport {

// The three forms of an op, from one function `Tensor run(out, self, rest...)` that makes a fresh
// result when `out` is undefined.
template <auto Run>
struct Forms;

template <class... Rest, at::Tensor (*Run)(const at::Tensor&, const at::Tensor&, Rest...)>
struct Forms<Run> {
  static at::Tensor functional(const at::Tensor& self, Rest... rest) {
    return Run({}, self, rest...);
  }
  static at::Tensor& in_place(at::Tensor& self, Rest... rest) {
    Run(self, self, rest...);
    return self;
  }
  static at::Tensor& out(const at::Tensor& self, Rest... rest, at::Tensor& out) {
    Run(out, self, rest...);
    return out;
  }
};

// `Function` is the front end, and must accept meta tensors. An out form takes no gradients.
// Any other form runs without them too, and raises only when its derivative is needed.
template <auto Function>
void implement(torch::Library& library, const char* overload, Gradients gradients = {},
               Lists lists = Lists::kBySchema) {
  for (const auto key : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA, c10::DispatchKey::Meta}) {
    library.impl(overload, torch::dispatch(key, TORCH_FN(Function)));
  }
  register_autograd(library, overload, std::move(gradients), lists);
}

// For an op on lists. Its front end must resolve conjugate and negative bits itself, since ATen's
// fallback for them cannot write to a list.
template <auto Function>
void implement_for_lists(torch::Library& library, const char* overload, Gradients gradients) {
  implement<Function>(library, overload, std::move(gradients));
  for (const auto key : {c10::DispatchKey::Conjugate, c10::DispatchKey::Negative}) {
    library.impl(overload, torch::dispatch(key, torch::CppFunction::makeFallthrough()));
  }
}

#define ATENPORT_LIBRARY(library) TORCH_LIBRARY_FRAGMENT(ATENPORT_NAMESPACE, library)

}  // namespace atenport
