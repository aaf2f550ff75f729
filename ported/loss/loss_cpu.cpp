// Each score is in a cache line of its own, so the forward pass fetches them well ahead. It totals
// pieces of a fixed size, so its result does not depend on the number of threads.
#include <numeric>

#include "common/cpu/tiles.h"
#include "loss.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kPiece = 4096, kAhead = 32;  // In targets.
constexpr int64_t kTileBytes = 128 << 10, kStrip = 1024;

struct Cursor {
  int64_t sample, position;

  void advance(const Loss& call) {
    if (++position == call.positions) position = 0, ++sample;
  }
};

bool counts(const Loss& call, int64_t target) {
  if (target == call.ignore_index) return false;
  TORCH_CHECK_INDEX(call.is_class(target), "nll_loss: the target ", target, " is none of ",
                    call.classes, " classes");
  return true;
}

template <class T>
Totals total_piece(const LossForward call, int64_t begin, int64_t end) {
  Cursor here{begin / call.positions, begin % call.positions}, ahead = here;
  Totals totals{};
  for (int64_t i = begin - kAhead; i < end; ++i) {
    if (i + kAhead < end) {
      const int64_t target = *call.targets.at<int64_t>(ahead.sample, ahead.position);
      __builtin_prefetch(call.score_of<T>(ahead.sample, ahead.position, target));
      ahead.advance(call);
    }
    if (i < begin) continue;
    const int64_t target = *call.targets.at<int64_t>(here.sample, here.position);
    Totals own{};
    if (counts(call, target)) {
      own.weight = call.weight_of<T>(target);
      own.loss = -own.weight * *call.score_of<T>(here.sample, here.position, target);
    }
    if (call.each) static_cast<T*>(call.each)[i] = static_cast<T>(own.loss);
    totals = totals + own;
    here.advance(call);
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
void write_tile(const LossBackward call, const GradientTiles::Tile tile) {
  const auto& [samples, classes, positions] = tile;
  const auto place = [&](int64_t sample, int64_t target, int64_t position) {
    return static_cast<T*>(call.gradient) + (sample * call.classes + target) * call.positions +
           position;
  };
  const int64_t strips = positions.size == call.positions ? 1 : classes.size;
  for (int64_t strip = 0; strip < strips; ++strip) {
    std::memset(static_cast<void*>(place(samples.begin, classes.begin + strip, positions.begin)), 0,
                samples.size * classes.size / strips * positions.size * sizeof(T));
  }
  for (int64_t sample = samples.begin; sample < samples.begin + samples.size; ++sample) {
    for (int64_t at = positions.begin; at < positions.begin + positions.size; ++at) {
      const int64_t target = *call.targets.at<int64_t>(sample, at);
      if (counts(call, target) && target >= classes.begin &&
          target < classes.begin + classes.size) {
        *place(sample, target, at) = call.slope<T>(sample, at, target);
      }
    }
  }
}

void loss_backward(const LossBackward& call) {
  AT_DISPATCH_FLOATING_TYPES_AND2(c10::kHalf, c10::kBFloat16, call.dtype, "nll_loss", [&] {
    const GradientTiles tiles(call, kTileBytes / sizeof(scalar_t), kStrip);
    const int64_t elements = call.count() * call.classes / tiles.count;
    for_each_range(tiles.count, elements, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) write_tile<scalar_t>(call, tiles.at(call, i));
    });
  });
}

}  // namespace

ATENPORT_KERNEL(loss_kernel, cpu, loss);
ATENPORT_KERNEL(loss_backward_kernel, cpu, loss_backward);

}  // namespace atenport::cpu
