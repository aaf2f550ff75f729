// Each score is in a cache line of its own, so the forward pass fetches them well ahead. It totals
// pieces of a fixed size, so its result does not depend on the number of threads.
#include <numeric>

#include "common/cpu/tiles.h"
#include "loss.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kPiece = 4096, kAhead = 32;  // In targets.
constexpr int64_t kTileBytes = 256 << 10, kStrip = 2048, kManyClasses = 1024;

// Targets that lie evenly apart: some positions of one sample or, if each has just one, samples.
struct Run {
  int64_t sample, position, count;
};

int64_t step_of(const Loss& call, const Loss::Strided& operand) {
  return call.positions == 1 ? operand.of_sample : operand.of_position;
}

[[noreturn, gnu::cold]] void refuse(int64_t target, int64_t classes) {
  TORCH_CHECK_INDEX(false, "nll_loss: the target ", target, " is none of ", classes, " classes");
}

inline bool counts(const Loss& call, int64_t target) {
  if (target == call.ignore_index) return false;
  if (!call.is_class(target)) refuse(target, call.classes);
  return true;
}

template <class T, bool IsReduced>
Totals total_run(const LossForward call, Run run) {
  const int64_t* targets = call.targets.at<int64_t>(run.sample, run.position);
  const T* scores = call.scores.at<T>(run.sample, run.position);
  const int64_t target_step = step_of(call, call.targets), step = step_of(call, call.scores);
  const int64_t first = run.sample * call.positions + run.position;
  Totals totals{};
  for (int64_t i = 0; i < run.count; ++i) {
    const int64_t ahead = std::min(i + kAhead, run.count - 1), target = targets[i * target_step];
    __builtin_prefetch(scores + ahead * step + targets[ahead * target_step] * call.class_stride);
    at::opmath_type<T> weight = 0, score = 0;
    if (counts(call, target)) {
      weight = call.weight_of<T>(target);
      score = -at::opmath_type<T>(scores[i * step + target * call.class_stride]);
    }
    if constexpr (IsReduced) {
      totals = totals + Totals{double{weight} * score, weight};
    } else {
      static_cast<T*>(call.each)[first + i] = weight * score;
    }
  }
  return totals;
}

template <class T>
Totals total_piece(const LossForward& call, int64_t begin, int64_t end) {
  Totals totals{};
  Run run{begin / call.positions, begin % call.positions, 0};
  for (; begin < end; begin += run.count, ++run.sample, run.position = 0) {
    run.count = std::min(end - begin, call.positions == 1 ? end : call.positions - run.position);
    totals = totals + (call.each ? total_run<T, false> : total_run<T, true>)(call, run);
  }
  return totals;
}

void loss(const LossForward& call) {
  AT_DISPATCH_FLOATING_TYPES_AND2(c10::kHalf, c10::kBFloat16, call.dtype, "nll_loss", [&] {
    c10::SmallVector<Totals, 8> totals(ceil_div(call.count(), kPiece));
    for_each_range(
        totals.size(), kPiece * kLine / sizeof(scalar_t), [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            totals[i] =
                total_piece<scalar_t>(call, i * kPiece, std::min((i + 1) * kPiece, call.count()));
          }
        });
    call.finish<scalar_t>(std::accumulate(totals.begin(), totals.end(), Totals{}));
  });
}

template <class T>
void write_run(const LossBackward call, Run run, GradientTiles::Range classes) {
  const int64_t* targets = call.targets.at<int64_t>(run.sample, run.position);
  const T* incoming = call.incoming.at<T>(run.sample, run.position);
  T* gradient = call.place_of<T>(run.sample, 0, run.position);
  const int64_t target_step = step_of(call, call.targets), step = step_of(call, call.incoming);
  const int64_t gradient_step = call.positions == 1 ? call.classes : 1;
  const auto divisor = call.divisor<T>();
  for (int64_t i = 0; i < run.count; ++i) {
    const int64_t target = targets[i * target_step];
    if (!counts(call, target) || !classes.holds(target)) continue;
    gradient[i * gradient_step + target * call.positions] =
        call.slope(target, incoming[i * step], divisor);
  }
}

template <class T>
void write_tile(const LossBackward& call, const GradientTiles::Tile& tile, bool past_cache) {
  const auto& [samples, classes, positions] = tile;
  const int64_t strips = positions.size == call.positions ? 1 : classes.size;
  for (int64_t strip = 0; strip < strips; ++strip) {
    T* first = call.place_of<T>(samples.begin, classes.begin + strip, positions.begin);
    const int64_t bytes = samples.size * classes.size / strips * positions.size * sizeof(T);
    if (past_cache) {
      RowWriter{past_cache}.zero(reinterpret_cast<char*>(first), bytes);
    } else {
      std::memset(static_cast<void*>(first), 0, bytes);
    }
  }
  if (past_cache) finish_past_cache();
  if (call.positions == 1) return write_run<T>(call, {samples.begin, 0, samples.size}, classes);
  for (int64_t i = 0; i < samples.size; ++i) {
    write_run<T>(call, {samples.begin + i, positions.begin, positions.size}, classes);
  }
}

void loss_backward(const LossBackward& call) {
  AT_DISPATCH_FLOATING_TYPES_AND2(c10::kHalf, c10::kBFloat16, call.dtype, "nll_loss", [&] {
    const GradientTiles tiles(call, kTileBytes / sizeof(scalar_t), kStrip);
    const int64_t elements = call.count() * call.classes / tiles.count;
    // Only if few lines have to be fetched again, for a target.
    const bool past_cache =
        call.classes >= kManyClasses && outgrows_cache(elements * tiles.count * sizeof(scalar_t));
    for_each_range(tiles.count, elements, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        write_tile<scalar_t>(call, tiles.at(call, i), past_cache);
    });
  });
}

}  // namespace

ATENPORT_KERNEL(loss_kernel, cpu, loss);
ATENPORT_KERNEL(loss_backward_kernel, cpu, loss_backward);

}  // namespace atenport::cpu
