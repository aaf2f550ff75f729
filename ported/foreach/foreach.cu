// The multi-tensor apply. A launch carries a table of members in its arguments, which needs no copy
// to the device and so works in a CUDA graph. Each block looks up its member and only then turns to
// that member's dtype, so one launch serves a list of any dtypes.
//
//   wide     members that are dense and aligned: 16-byte accesses
//   general  strides, odd offsets and casts to float: one element at a time
#include <ATen/OpMathType.h>

#include "common/cuda/packs.cuh"
#include "foreach.h"

namespace atenport::cuda {

// The most that a launch takes since CUDA 12.1. It pays for the whole table, however few it holds.
constexpr size_t kLargeTable = 32764, kSmallTable = 2048;
constexpr int kGeneralSteps = 4;

constexpr int wide_steps(Operation operation) {
  return inputs_of(operation) == 2 ? 4 : 2;
}

template <Operation F, class Math>
__device__ __forceinline__ Math apply(Math self, Math a, Math b, Math factor) {
  if constexpr (F == Operation::kAdd) return self + factor * a;
  if constexpr (F == Operation::kMul) return self * a;
  if constexpr (F == Operation::kDiv) return self / a;
  if constexpr (F == Operation::kAddcmul) return self + factor * (a * b);
  if constexpr (F == Operation::kAddcdiv) return self + factor * (a / b);
}

// A number of any compute type.
struct Number {
  uint64_t words[2];

  template <class Math>
  static Number of(Math value) {
    Number number{};
    memcpy(number.words, &value, sizeof(Math));
    return number;
  }

  template <class Math>
  __device__ Math get() const {
    Math value;
    memcpy(&value, words, sizeof(Math));
    return value;
  }
};

struct WideEntry {
  int64_t output, self;
  union {
    int64_t others[2];
    Number constant;
  };
  Number factor;
  uint32_t numel;
  c10::ScalarType dtype;
  Second second;

  __device__ int64_t input(int i) const { return i == 0 ? self : others[i - 1]; }
};

struct GeneralEntry : WideEntry {
  c10::ScalarType input_dtypes[kMaxInputs];
  uint8_t dims;
  uint32_t sizes[kMaxMemberDims], strides[1 + kMaxInputs][kMaxMemberDims];  // In elements.
};

template <class Entry, size_t Bytes>
struct Table {
  static constexpr int kCapacity = (Bytes - 16) / (sizeof(Entry) + sizeof(uint32_t));
  int count;
  uint32_t ends[kCapacity];  // One past each member's last block.
  Entry entries[kCapacity];

  // Sets `block` to this block's number within its member.
  __device__ __forceinline__ const Entry& of_block(uint32_t& block) const {
    int low = 0;
    for (int high = count - 1; low < high;) {
      const int middle = (low + high) / 2;
      if (blockIdx.x < ends[middle]) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    block = blockIdx.x - (low ? ends[low - 1] : 0);
    return entries[low];
  }
};

template <Operation F, class Function>
__device__ __forceinline__ void dispatch(c10::ScalarType dtype, const Function& function) {
  constexpr bool kDivides = F == Operation::kDiv || F == Operation::kAddcdiv;
  if (dtype == c10::kFloat) return function(float{});
  if (dtype == c10::kBFloat16) return function(c10::BFloat16{});
  if (dtype == c10::kHalf) return function(c10::Half{});
  if (dtype == c10::kDouble) return function(double{});
  if (dtype == c10::kComplexFloat) return function(c10::complex<float>{});
  if (dtype == c10::kComplexDouble) return function(c10::complex<double>{});
  if constexpr (!kDivides) {  // Sums and products have the same bits, signed or not.
    if (dtype == c10::kByte || dtype == c10::kChar) return function(uint8_t{});
    if (dtype == c10::kShort) return function(int16_t{});
    if (dtype == c10::kInt) return function(int32_t{});
    if (dtype == c10::kLong) return function(int64_t{});
    if constexpr (inputs_of(F) == 2) function(bool{});
  }
}

template <Operation F, class T>
struct Evaluator {
  using Math = at::opmath_type<T>;
  static constexpr int kInputs = inputs_of(F);
  Math factor, held{};
  bool holds_second;

  __device__ __forceinline__ explicit Evaluator(const WideEntry& entry)
      : factor(entry.factor.get<Math>()),
        holds_second(kInputs == 2 && entry.second != Second::kElements) {
    if (!holds_second) return;
    held = entry.second == Second::kConstant ? entry.constant.get<Math>()
                                             : static_cast<Math>(element_at<T>(entry.others[0]));
  }

  __device__ __forceinline__ bool reads(int input) const { return input != 1 || !holds_second; }

  __device__ __forceinline__ T operator()(T self, T a, T b) const {
    return static_cast<T>(
        apply<F, Math>(self, holds_second ? held : static_cast<Math>(a), b, factor));
  }
};

template <Operation F, size_t Bytes>
__global__ void __launch_bounds__(kThreads, 4)
    wide_kernel(const __grid_constant__ Table<WideEntry, Bytes> table) {
  constexpr int kInputs = inputs_of(F), kSteps = wide_steps(F);
  uint32_t block;
  const WideEntry& entry = table.of_block(block);
  dispatch<F>(entry.dtype, [&]<class T>(T) {
    const Evaluator<F, T> evaluate(entry);
    const uint32_t packs = entry.numel / kWide<T>, first = block * kSteps * kThreads + threadIdx.x;
    uint4 words[kSteps][kInputs] = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const uint32_t pack = first + step * kThreads;
#pragma unroll
      for (int i = 0; i < kInputs; ++i) {
        if (pack < packs && evaluate.reads(i))
          words[step][i] = (&element_at<uint4>(entry.input(i)))[pack];
      }
    }
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const uint32_t pack = first + step * kThreads;
      if (pack >= packs) break;
      auto self = bits_as<Pack<T>>(words[step][0]);
      const auto a = bits_as<Pack<T>>(words[step][1]),
                 b = bits_as<Pack<T>>(words[step][kInputs - 1]);
#pragma unroll
      for (int j = 0; j < kWide<T>; ++j)
        self.lane[j] = evaluate(self.lane[j], a.lane[j], b.lane[j]);
      __stwb(&element_at<uint4>(entry.output) + pack, bits_as<uint4>(self));
    }
    if (const uint32_t tail = packs * kWide<T> + threadIdx.x; block == 0 && tail < entry.numel) {
      auto at = [&](int i) {
        return evaluate.reads(i) ? (&element_at<T>(entry.input(i)))[tail] : T{};
      };
      (&element_at<T>(entry.output))[tail] = evaluate(at(0), at(1), at(kInputs - 1));
    }
  });
}

using Offsets = uint32_t[kGeneralSteps];

template <class From, class T>
__device__ __forceinline__ void gather(T (&values)[kGeneralSteps], int64_t address,
                                       const Offsets& offsets) {
#pragma unroll
  for (int step = 0; step < kGeneralSteps; ++step)
    values[step] = static_cast<T>((&element_at<From>(address))[offsets[step]]);
}

template <class T>
__device__ __forceinline__ void gather_any(T (&values)[kGeneralSteps], c10::ScalarType dtype,
                                           int64_t address, const Offsets& offsets) {
  if constexpr (std::is_same_v<T, float>) {
    if (dtype == c10::kBool || dtype == c10::kByte)
      return gather<uint8_t>(values, address, offsets);
    if (dtype == c10::kChar) return gather<int8_t>(values, address, offsets);
    if (dtype == c10::kShort) return gather<int16_t>(values, address, offsets);
    if (dtype == c10::kInt) return gather<int32_t>(values, address, offsets);
    if (dtype == c10::kLong) return gather<int64_t>(values, address, offsets);
    if (dtype == c10::kHalf) return gather<c10::Half>(values, address, offsets);
    if (dtype == c10::kBFloat16) return gather<c10::BFloat16>(values, address, offsets);
  }
  gather<T>(values, address, offsets);
}

template <Operation F>
__global__ void __launch_bounds__(kThreads, resident(5))
    general_kernel(const __grid_constant__ Table<GeneralEntry, kLargeTable> table) {
  constexpr int kInputs = inputs_of(F);
  uint32_t block;
  const GeneralEntry& entry = table.of_block(block);
  const uint32_t first = block * kGeneralSteps * kThreads + threadIdx.x;
  Offsets offsets[1 + kInputs] = {};
#pragma unroll
  for (int step = 0; step < kGeneralSteps; ++step) {
    uint32_t rest = min(first + step * kThreads, entry.numel - 1);
#pragma unroll 1
    for (int d = 0; d < entry.dims; ++d) {
      const uint32_t outer = d + 1 < entry.dims ? rest / entry.sizes[d] : 0;
#pragma unroll
      for (int k = 0; k <= kInputs; ++k)
        offsets[k][step] += (rest - outer * entry.sizes[d]) * entry.strides[k][d];
      rest = outer;
    }
  }
  dispatch<F>(entry.dtype, [&]<class T>(T) {
    const Evaluator<F, T> evaluate(entry);
    T values[kInputs][kGeneralSteps] = {};
#pragma unroll
    for (int i = 0; i < kInputs; ++i) {
      if (evaluate.reads(i))
        gather_any(values[i], entry.input_dtypes[i], entry.input(i), offsets[1 + i]);
    }
#pragma unroll
    for (int step = 0; step < kGeneralSteps; ++step) {
      if (first + step * kThreads >= entry.numel) break;
      (&element_at<T>(entry.output))[offsets[0][step]] =
          evaluate(values[0][step], values[1][step], values[kInputs - 1][step]);
    }
  });
}

// Fills a table, and launches whenever it is full.
template <class Entry, size_t Bytes>
class Launcher {
 public:
  explicit Launcher(void (*kernel)(Table<Entry, Bytes>)) : kernel_(kernel) { table_.count = 0; }

  void add(const Entry& entry, int64_t elements_per_block) {
    const uint32_t blocks = ceil_div(entry.numel, elements_per_block);
    if (table_.count == table_.kCapacity || blocks_ + blocks > kMaxNumel) flush();
    table_.ends[table_.count] = blocks_ += blocks;
    table_.entries[table_.count++] = entry;
  }

  void flush() {
    if (table_.count > 0) launch(kernel_, blocks_, table_);
    table_.count = blocks_ = 0;
  }

 private:
  void (*kernel_)(Table<Entry, Bytes>);
  Table<Entry, Bytes> table_;
  uint32_t blocks_ = 0;
};

// Converts a member's numbers only if they are not the last one's.
class Entries {
 public:
  WideEntry wide(const Member& member) {
    if (!last_ || member.dtype != last_->dtype || member.factor != last_->factor ||
        member.constant != last_->constant) {
      ATENPORT_DISPATCH_ALL(member.dtype, "foreach", [&] {
        using math_t = at::opmath_type<scalar_t>;
        factor_ = Number::of(member.factor->to<math_t>());
        if (member.constant) constant_ = Number::of(operand_as<math_t>(*member.constant));
      });
    }
    last_ = &member;
    WideEntry entry{member.address[0], member.address[1], {{member.address[2], member.address[3]}}};
    if (member.second == Second::kConstant) entry.constant = constant_;
    entry.factor = factor_;
    entry.numel = member.numel;
    entry.dtype = member.dtype;
    entry.second = member.second;
    return entry;
  }

 private:
  const Member* last_ = nullptr;
  Number factor_{}, constant_{};
};

GeneralEntry general_entry(const Batch& batch, const Member& member, const WideEntry& wide) {
  GeneralEntry entry{wide, {}, 1, {}, {{1}, {1}, {1}, {1}}};
  std::copy_n(member.input_dtypes, kMaxInputs, entry.input_dtypes);
  if (member.layout < 0) return entry;
  const Layout& layout = batch.layouts[member.layout];
  entry.dims = layout.dims.size();
  for (int d = 0; d < entry.dims; ++d) {
    entry.sizes[d] = layout.dims[d].size;
    for (int k = 0; k < layout.operands; ++k)
      entry.strides[k][d] = layout.dims[d].stride[k] / layout.item_size;
  }
  return entry;
}

template <Operation F, size_t Bytes>
void launch_tables(const Batch& batch) {
  Launcher wide(wide_kernel<F, Bytes>);
  Launcher general(general_kernel<F>);
  Entries entries;
  for (const Member& member : batch.members) {
    const WideEntry entry = entries.wide(member);
    int64_t addresses = member.address[0] | member.address[1];
    if (member.second == Second::kElements) addresses |= member.address[2] | member.address[3];
    if (member.layout < 0 && addresses % 16 == 0 && !member.casts(inputs_of(F))) {
      wide.add(entry, wide_steps(F) * kThreads * 16 / elementSize(member.dtype));
    } else {
      general.add(general_entry(batch, member, entry), kGeneralSteps * kThreads);
    }
  }
  wide.flush();
  general.flush();
}

template <Operation F>
void launch_batch(const Batch& batch) {
  const bool is_short = batch.members.size() <= Table<WideEntry, kSmallTable>::kCapacity;
  is_short ? launch_tables<F, kSmallTable>(batch) : launch_tables<F, kLargeTable>(batch);
}

void run_batch(const Batch& batch) {
  constexpr std::array kLaunches{launch_batch<Operation::kAdd>, launch_batch<Operation::kMul>,
                                 launch_batch<Operation::kDiv>, launch_batch<Operation::kAddcmul>,
                                 launch_batch<Operation::kAddcdiv>};
  kLaunches[static_cast<int>(batch.operation)](batch);
}

ATENPORT_KERNEL(foreach_kernel, cuda, run_batch);

}  // namespace atenport::cuda
