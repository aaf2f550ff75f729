// Functions and classes that ATen has renamed.
#pragma once

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>

namespace at {

using CPUGenerator = CPUGeneratorImpl;

inline int get_max_threads() {
  return get_num_threads();
}

inline int64_t prod_intlist(IntArrayRef numbers) {
  return c10::multiply_integers(numbers);
}

inline int64_t sum_intlist(IntArrayRef numbers) {
  return c10::sum_integers(numbers);
}

}  // namespace at
