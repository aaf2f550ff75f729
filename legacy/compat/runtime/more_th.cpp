// atenport/more_th.h. It takes in TH's other arithmetic, for the helpers that that is made of.
#include <random>
#include <string_view>

#include "binding/THTensorMath.cpp"

// After it, since that brings TH's types.
#include "atenport/more_th.h"

// The Mersenne Twister, as PyTorch 0.4 drew from it.
struct THGenerator {
  std::mt19937 bits{std::random_device()()};
  double radius = 0, angle = 0;
  bool hasSecondNormal = false;

  double unit() {
    const uint64_t high = bits(), low = bits();
    return std::ldexp((high << 32 | low) % (uint64_t{1} << 53), -53);
  }
};

THGenerator* THGenerator_new() {
  return new THGenerator;
}

void THGenerator_free(THGenerator* generator) {
  delete generator;
}

void THRandom_manualSeed(THGenerator* generator, uint64_t seed) {
  generator->bits.seed(static_cast<uint32_t>(seed));
  generator->hasSecondNormal = false;
}

uint64_t THRandom_seed(THGenerator* generator) {
  const uint64_t seed = std::random_device()();
  THRandom_manualSeed(generator, seed);
  return seed;
}

uint64_t THRandom_random(THGenerator* generator) {
  return generator->bits();
}

double THRandom_uniform(THGenerator* generator, double lowest, double highest) {
  return generator->unit() * (highest - lowest) + lowest;
}

// Box and Muller's method gives two numbers, and the second waits for the next call.
double THRandom_normal(THGenerator* generator, double mean, double deviation) {
  THArgCheck(deviation > 0, 2, "the standard deviation must be positive");
  THGenerator& g = *generator;
  g.hasSecondNormal = !g.hasSecondNormal;
  if (!g.hasSecondNormal) return g.radius * std::sin(g.angle) * deviation + mean;
  g.angle = 2 * M_PI * g.unit();
  g.radius = std::sqrt(-2 * std::log(1 - g.unit()));
  return g.radius * std::cos(g.angle) * deviation + mean;
}

int THRandom_bernoulli(THGenerator* generator, double chance) {
  THArgCheck(chance >= 0 && chance <= 1, 1, "the chance must be between 0 and 1");
  return generator->unit() <= chance;
}

namespace {

void draw(std::string_view op, const at::Tensor& result, double a, double b, THGenerator* source) {
  if (!source) {
    if (op == "uniform") result.uniform_(a, b);
    if (op == "normal") result.normal_(a, b);
    if (op == "bernoulli") result.bernoulli_(a);
    return;
  }
  const bool isFloat = result.scalar_type() == at::kFloat;
  std::vector<double> drawn(result.numel());
  for (double& each : drawn) {
    if (op == "uniform" && isFloat) {
      const float unit = std::ldexp(source->bits() % (1 << 24), -24), lowest = a, highest = b;
      each = unit * (highest - lowest) + lowest;
    } else if (op == "uniform") {
      each = THRandom_uniform(source, a, b);
    } else {
      each = op == "normal" ? THRandom_normal(source, a, b) : THRandom_bernoulli(source, a);
    }
  }
  result.copy_(at::from_blob(drawn.data(), result.sizes(), at::kDouble));
}

// The index and the source follow the tensor that is written, which keeps its shape.
bool writeByIndex(std::string_view op, const THOperand* tensors, const THNumber* numbers) {
  if (!op.starts_with("scatter") && !op.starts_with("index")) return false;
  const at::Tensor result = view(tensors[0]), index = view(tensors[1]);
  const int dim = numbers[0];
  checkDim(tensors[0], dim);
  THArgCheck(!index.numel() || index.min().item<int64_t>() >= 0, 3, "an index is out of range");
  if (op == "scatter") result.scatter_(dim, index, view(tensors[2]));
  if (op == "scatterAdd") result.scatter_add_(dim, index, view(tensors[2]));
  if (op == "indexAdd") result.index_add_(dim, index, view(tensors[2]));
  if (op == "indexCopy") result.index_copy_(dim, index, view(tensors[2]));
  if (op == "indexFill") result.index_fill_(dim, index, scalar(numbers[1], tensors[0]));
  return true;
}

at::Tensor computed(std::string_view op, const THOperand* tensors, const THNumber* numbers) {
  const at::Tensor x = view(tensors[1]);
  if (op == "floor") return x.floor();
  if (op == "ceil") return x.ceil();
  if (op == "trunc") return x.trunc();
  if (op == "sin") return x.sin();
  if (op == "cos") return x.cos();
  if (op == "sign") return x.sign();
  if (op == "rsqrt") return x.rsqrt();
  if (op == "log1p") return x.log1p();
  if (op == "cinv") return x.reciprocal();
  if (op == "cmax" || op == "cmin") {
    const at::Tensor y = shapedLike(tensors[2], tensors[1]);
    return x.where(op == "cmax" ? x.gt(y) : x.lt(y), y);
  }
  const int dim = numbers[0];
  checkDim(tensors[1], dim);
  if (op == "cumsum") return x.cumsum(dim, wideTypeOf(tensors[1]));
  if (op == "cumprod") return x.cumprod(dim, wideTypeOf(tensors[1]));
  if (op == "mean") return x.mean(dim, numbers[1] || x.dim() == 1, at::kDouble);
  return x.gather(dim, view(tensors[2]));
}

}  // namespace

void THOperand_more(const char* name, const THOperand* tensors, const THNumber* numbers,
                    THGenerator* generator) {
  const std::string_view op = name;
  if (op == "uniform" || op == "normal" || op == "bernoulli") {
    draw(op, view(tensors[0]), numbers[0], numbers[1], generator);
  } else if (op == "max" || op == "min" || op == "sort") {
    const at::Tensor x = view(tensors[2]);
    const int dim = numbers[0];
    const bool flag = numbers[1], keep = flag || x.dim() == 1;
    checkDim(tensors[2], dim);
    const auto [values, indices] = op == "max"   ? x.max(dim, keep)
                                   : op == "min" ? x.min(dim, keep)
                                                 : x.sort(/*stable=*/true, dim, flag);
    store(tensors[0], values);
    store(tensors[1], indices);
  } else if (!writeByIndex(op, tensors, numbers)) {
    store(tensors[0], computed(op, tensors, numbers));
  }
}
