// TH's generator, which gives the numbers for a seed that PyTorch 0.4 did. The exception is
// `fill_normal` of 16 elements or more, which TH drew in another order.
#ifndef OLD_TH_RANDOM_H
#define OLD_TH_RANDOM_H

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <utility>

namespace old_th {

struct Generator {
  std::mt19937 bits{std::random_device()()};
  std::optional<double> waiting;  // Normal numbers are made in pairs.
};

inline Generator* new_generator() {
  return new Generator;
}

inline void free_generator(Generator* generator) {
  delete generator;
}

inline void manual_seed(Generator* generator, uint64_t seed) {
  generator->bits.seed(static_cast<uint32_t>(seed));
  generator->waiting.reset();
}

inline uint64_t random_seed(Generator* generator) {
  const uint64_t seed = std::random_device()();
  manual_seed(generator, seed);
  return seed;
}

inline uint64_t random_bits(Generator* generator) {
  return generator->bits();
}

inline double uniform(Generator* generator, double lowest, double highest) {
  const uint64_t high = random_bits(generator) & 0x1fffff, low = random_bits(generator);
  return (high << 32 | low) * 0x1p-53 * (highest - lowest) + lowest;
}

inline double normal(Generator* generator, double mean, double deviation) {
  TORCH_CHECK(deviation > 0, "the standard deviation must be positive");
  if (const auto ready = std::exchange(generator->waiting, std::nullopt)) {
    return *ready * deviation + mean;
  }
  const double angle = 2 * M_PI * uniform(generator, 0, 1);
  const double radius = std::sqrt(-2 * std::log(1 - uniform(generator, 0, 1)));
  generator->waiting = radius * std::sin(angle);
  return radius * std::cos(angle) * deviation + mean;
}

inline int bernoulli(Generator* generator, double chance) {
  TORCH_CHECK(chance >= 0 && chance <= 1, "the chance must be between 0 and 1");
  return uniform(generator, 0, 1) <= chance;
}

template <typename Draw>
void fill_with(const at::Tensor& self, Draw draw) {
  const at::Tensor drawn = at::empty(self.sizes(), at::kDouble);
  std::generate_n(drawn.data_ptr<double>(), drawn.numel(), draw);
  self.copy_(drawn);
}

inline void fill_uniform(const at::Tensor& self, Generator* generator, double a, double b) {
  if (self.scalar_type() != at::kFloat) {
    return fill_with(self, [=] { return uniform(generator, a, b); });
  }
  const float lowest = a, width = static_cast<float>(b) - lowest;
  fill_with(self, [=] { return (random_bits(generator) & 0xffffff) * 0x1p-24f * width + lowest; });
}

inline void fill_normal(const at::Tensor& self, Generator* generator, double mean, double spread) {
  fill_with(self, [=] { return normal(generator, mean, spread); });
}

inline void fill_bernoulli(const at::Tensor& self, Generator* generator, double chance) {
  fill_with(self, [=] { return bernoulli(generator, chance); });
}

}  // namespace old_th

#endif
