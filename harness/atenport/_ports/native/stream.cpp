// The CPU's limit for a benchmark row: plain streams that read and write as many bytes as the row
// must. A copy would not do, since memory serves different mixes of reads and writes differently.
#include <sys/mman.h>

#include <cstdint>

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace {

constexpr int64_t kChunk = 8192;  // In words.

typedef long long Pair __attribute__((vector_size(16)));

template <int Reads>
void combine(uint64_t* out, const uint64_t* const* in, int64_t begin, bool past_cache) {
  for (int64_t line = begin; line < begin + kChunk; line += 8) {
    for (int stream = 0; stream < Reads; ++stream) __builtin_prefetch(in[stream] + line + 128);
    for (int64_t i = line; i < line + 8; i += 2) {
      Pair pair = {line, line};
      for (int stream = 0; stream < Reads; ++stream)
        pair ^= *reinterpret_cast<const Pair*>(in[stream] + i);
#ifdef __SSE2__
      if (past_cache) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(out + i), pair);
        continue;
      }
#endif
      *reinterpret_cast<Pair*>(out + i) = pair;
    }
  }
}

}  // namespace

// Writes `written` bytes while reading `read` bytes, from up to four inputs as long as the output.
extern "C" __attribute__((visibility("default"))) void atenport_stream(uint64_t* out,
                                                                       const uint64_t* const* in,
                                                                       int64_t read,
                                                                       int64_t written, bool fresh,
                                                                       bool past_cache) {
  if (fresh) {  // As the ports do for their results.
    const auto page = (reinterpret_cast<uintptr_t>(out) + 4095) & ~uintptr_t{4095};
    madvise(reinterpret_cast<void*>(page), written - 4096, MADV_HUGEPAGE);
  }
  constexpr decltype(&combine<0>) kLoops[] = {combine<0>, combine<1>, combine<2>, combine<3>,
                                              combine<4>};
  const int64_t chunks = written / 8 / kChunk;
  const double reads = static_cast<double>(read) / written;
#pragma omp parallel for schedule(static)
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const int count =
        static_cast<int64_t>((chunk + 1) * reads) - static_cast<int64_t>(chunk * reads);
    kLoops[count < 4 ? count : 4](out, in, chunk * kChunk, past_cache);
  }
}
