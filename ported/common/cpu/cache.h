// Stores that go past the cache. An ordinary store first reads the line that it will overwrite;
// for an output too large to stay in the cache, that read is a quarter to a half of all traffic.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace atenport::cpu {

constexpr int64_t kLine = 64;
constexpr int64_t kNear = 1024;  // How many bytes ahead to prefetch along a stream.

// GCC takes a function that only prefetches to have no effect, and may drop the calls to it.
inline void keep_prefetches() {
  asm volatile("");
}

// Every line of the `Bytes` that lie `ahead` of `data`.
template <int64_t Bytes, int ToWrite>
inline void prefetch(const void* data, int64_t ahead) {
  for (int64_t line = 0; line < Bytes; line += kLine) {
    __builtin_prefetch(static_cast<const char*>(data) + ahead + line, ToWrite);
  }
  keep_prefetches();
}

// One element, repeated.
struct Line {
  char bytes[kLine];
};

// Whether an output of this size would be evicted before anyone read it.
bool outgrows_cache(int64_t bytes);

// `to` is aligned to `Bytes`, or to a line. Other threads see the data after finish_past_cache().
template <size_t Bytes>
inline void store_past_cache(void* to, const void* from) {
#if defined(__AVX__)
  for (size_t i = 0; i < Bytes / 32; ++i) {
    _mm256_stream_si256(static_cast<__m256i*>(to) + i,
                        _mm256_loadu_si256(static_cast<const __m256i*>(from) + i));
  }
#elif defined(__SSE2__)
  for (size_t i = 0; i < Bytes / 16; ++i) {
    _mm_stream_si128(static_cast<__m128i*>(to) + i,
                     _mm_loadu_si128(static_cast<const __m128i*>(from) + i));
  }
#else
  std::memcpy(to, from, Bytes);  // Arm cores notice whole-line writes by themselves.
#endif
}

inline void finish_past_cache() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

// How many of the `bytes` at `data` come before the first line boundary.
inline int64_t bytes_before_line(const void* data, int64_t bytes) {
  const int64_t head = -reinterpret_cast<int64_t>(data) & (kLine - 1);
  return head < bytes ? head : bytes;
}

// memcpy and memset, which go past the cache if told to.
struct RowWriter {
  bool past_cache;
  int64_t ahead = kNear;  // What to prefetch of a copy's source.

  void copy(char* to, const char* from, int64_t bytes) const;
  void fill(char* to, const Line& line, int64_t bytes) const;
  void zero(char* to, int64_t bytes) const { fill(to, Line{}, bytes); }
};

}  // namespace atenport::cpu
