// Operands that are stored in another dtype than the T that a kernel computes in.
//
// A thread takes the elements that would be one word of T. An operand is no wider than T, so its
// part fits a word too, and one kernel serves every mix of dtypes by branches that no warp splits.
#pragma once

#include <c10/util/TypeCast.h>

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

template <class T>
constexpr bool kCastsOperands = sizeof(T) > 1 && !c10::is_complex<T>::value;

// A thread's elements of one operand, at the start of a word.
template <class T, class Own>
struct Part {
  using Word =
      std::conditional_t<kWide<T> * sizeof(Own) == 16, uint4, Bits<kWide<T> * sizeof(Own)>>;

  static __device__ __forceinline__ uint4 padded(Word part) {
    uint4 word{};
    memcpy(&word, &part, sizeof(part));
    return word;
  }
};

struct Stored {
  Walk walk;
  c10::ScalarType dtype;
  int size;
  bool is_in_words;  // It is dense and aligned, which spares a thread most of its questions.

  Stored() = default;
  Stored(const Layout& layout, int operand, c10::ScalarType dtype)
      : walk(layout, operand),
        dtype(dtype),
        size(layout.size_of(operand)),
        is_in_words(layout.is_dense(operand) && layout.address[operand] % 16 == 0) {}

  __device__ __forceinline__ int64_t dense_address(uint32_t index) const {
    return walk.begin + uint64_t{index} * uint32_t(size);
  }

  template <class T>
  __device__ __forceinline__ bool is_one_access(const Position& at) const {
    const int misalignment = static_cast<int>(at.address) & (kWide<T> * size - 1);
    return walk.stride[0] == size && at.run >= kWide<T> && !misalignment;
  }

  template <class T>
  __device__ __forceinline__ uint4 load(int64_t address) const {
    uint4 word{};
    by_size<T>([&]<class Own>(Own) {
      word = Part<T, Own>::padded(element_at<typename Part<T, Own>::Word>(address));
    });
    return word;
  }

  template <class T>
  __device__ __forceinline__ bool is_one_element(const Position& at) const {
    return walk.stride[0] == 0 && at.run >= kWide<T>;
  }

  template <class T>
  __device__ __forceinline__ uint4 load_first(const Position& at) const {
    uint4 word{};
    by_size<T>([&]<class Own>(Own) {
      using Padded = Bits<sizeof(Own) < 4 ? 4 : sizeof(Own)>;
      const Padded first = element_at<Own>(at.address);
      memcpy(&word, &first, sizeof(first));
    });
    return word;
  }

  // The `count` elements from `index` on. They lie in one run or two, since no run is shorter.
  template <class T>
  __device__ __forceinline__ uint4 gather(const Position& at, uint32_t index, int count) const {
    const int run = min(at.run, static_cast<uint32_t>(count));
    const int64_t next = run < count ? walk.at(index + run).address : at.address;
    uint4 word{};
    by_size<T>([&]<class Own>(Own) {
      Pack<Own, kWide<T>> part{};
      if (walk.stride[0] == 0) {
        const Own first = element_at<Own>(at.address), second = element_at<Own>(next);
#pragma unroll
        for (int j = 0; j < kWide<T>; ++j) part.lane[j] = j < run ? first : second;
      } else {
        int64_t address = at.address;
#pragma unroll
        for (int j = 0; j < kWide<T>; ++j, address += walk.stride[0]) {
          if (j == run) address = next;
          if (j < count) part.lane[j] = element_at<Own>(address);
        }
      }
      word = Part<T, Own>::padded(bits_as<typename Part<T, Own>::Word>(part));
    });
    return word;
  }

  template <class T>
  __device__ __forceinline__ Pack<T> values_in(uint4 word) const {
    Pack<T> values = bits_as<Pack<T>>(word);
    if (dtype == c10::CppTypeToScalarType<T>::value) return values;
    if (dtype == c10::kBool) return of_flags<T>(word);
    if_another<T, true>([&]<class Own>(Own) {
      const auto own = bits_as<Pack<Own>>(word);
#pragma unroll
      for (int j = 0; j < kWide<T>; ++j) values.lane[j] = c10::convert<T>(own.lane[j]);
    });
    return values;
  }

  // The operand is dense.
  template <class T>
  __device__ __forceinline__ void store(uint32_t index, int count, const Pack<T>& values) const {
    uint4 word = bits_as<uint4>(values);
    if (is_in_words && count == kWide<T> && dtype == c10::CppTypeToScalarType<T>::value) {
      return __stwb(&element_at<uint4>(dense_address(index)), word);
    }
    if_another<T, false>([&]<class Own>(Own) {
      Pack<Own> own{};
#pragma unroll
      for (int j = 0; j < kWide<T>; ++j) own.lane[j] = c10::convert<Own>(values.lane[j]);
      word = bits_as<uint4>(own);
    });
    const Position at{dense_address(index), static_cast<uint32_t>(count)};
    by_size<T>([&]<class Own>(Own) {
      using Word = typename Part<T, Own>::Word;
      if (is_one_access<T>(at)) {
        Word part;
        memcpy(&part, &word, sizeof(part));
        return __stwb(&element_at<Word>(at.address), part);
      }
      const auto own = bits_as<Pack<Own>>(word);
#pragma unroll
      for (int j = 0; j < kWide<T>; ++j) {
        if (j < count) (&element_at<Own>(at.address))[j] = own.lane[j];
      }
    });
  }

 private:
  template <class T>
  static __device__ __forceinline__ Pack<T> of_flags(uint4 word) {
    if constexpr (sizeof(T) == 2) {
      Pack<uint32_t> pairs;
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const uint32_t flags = __byte_perm(j < 2 ? word.x : word.y, 0, j % 2 ? 0x4342 : 0x4140);
        pairs.lane[j] = __vminu2(flags, 0x10001) * bits_as<uint16_t>(T(1));
      }
      return bits_as<Pack<T>>(pairs);
    } else {
      const auto bytes = bits_as<Pack<uint8_t>>(word);
      Pack<T> values;
#pragma unroll
      for (int j = 0; j < kWide<T>; ++j) values.lane[j] = bytes.lane[j] ? T(1) : T(0);
      return values;
    }
  }

  template <class T, int Size = sizeof(T), class Function>
  __device__ __forceinline__ void by_size(const Function& function) const {
    if constexpr (Size > 1) {
      if (size < Size) return by_size<T, Size / 2>(function);
    }
    function(Bits<Size>{});
  }

  // Calls `function` with a value of the operand's type, unless that is T or bool.
  template <class T, bool Reads, class Function>
  __device__ __forceinline__ void if_another(const Function& function) const {
    const auto is = [&]<class Own>(Own) {
      constexpr bool kWhole = std::is_integral_v<Own>;
      constexpr bool kCasts = kWhole == std::is_integral_v<T> || (Reads && kWhole);
      if constexpr (kCasts && sizeof(Own) <= sizeof(T) && !std::is_same_v<Own, T>) {
        if (dtype == c10::CppTypeToScalarType<Own>::value) return function(Own{}), true;
      }
      return false;
    };
    if (dtype == c10::CppTypeToScalarType<T>::value) return;
    is(c10::BFloat16{}) || is(c10::Half{}) || is(float{}) || is(uint8_t{}) || is(int8_t{}) ||
        is(int16_t{}) || is(int32_t{}) || is(int64_t{});
  }
};

}  // namespace atenport::cuda
