#pragma once

#include <ATen/core/TensorBase.h>
#include <c10/core/DeviceGuard.h>

// Forward reads the scores and writes the losses. Backward goes the other way, on their gradients.
struct Criterion {
  at::TensorBase scores;           // Samples x classes x positions.
  at::TensorBase targets, losses;  // Samples x positions.
  at::TensorBase weights;
  int64_t ignore_index;
  bool is_backward;
};

template <class T>
struct OneTarget {
  at::PackedTensorAccessor64<T, 3> scores;
  at::PackedTensorAccessor64<T, 2> losses;
  at::PackedTensorAccessor64<const int64_t, 2> targets;
  at::PackedTensorAccessor64<const T, 1> weights;
  int64_t ignore_index;
  bool is_backward;

  explicit OneTarget(const Criterion& call)
      : scores(call.scores.packed_accessor64<T, 3>()),
        losses(call.losses.packed_accessor64<T, 2>()),
        targets(call.targets.packed_accessor64<const int64_t, 2>()),
        weights(call.weights.packed_accessor64<const T, 1>()),
        ignore_index(call.ignore_index),
        is_backward(call.is_backward) {}

  // Returns false if the target is out of range. What is written starts as zeros.
  C10_DEVICE bool operator()(int64_t number) {
    const int64_t sample = number / targets.size(1), position = number % targets.size(1);
    const int64_t chosen = targets[sample][position];
    if (chosen == ignore_index) return true;
    if (chosen < 0 || chosen >= scores.size(1)) return false;
    T &score = scores[sample][chosen][position], &loss = losses[sample][position];
    (is_backward ? score : loss) = -weights[chosen] * (is_backward ? loss : score);
    return true;
  }
};

void criterion_cpu(const Criterion& call);
// Weak, so that it is null in a build with no CUDA file.
[[gnu::weak]] void criterion_cuda(const Criterion& call);

inline void criterion_kernel(const Criterion& call) {
  if (call.targets.numel() == 0) return;
  if (call.scores.is_cpu()) return criterion_cpu(call);
  TORCH_CHECK(criterion_cuda, "nll_loss was built with no kernel for ", call.scores.device());
  const c10::DeviceGuard guard(call.scores.device());
  criterion_cuda(call);
}
