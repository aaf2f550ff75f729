// Selects the best k elements of one slice on a CPU, from pieces that are fed to it in order.
//
// A comparison sort mispredicts half of its branches. Here all work is on arrays of keys, in loops
// that vectorize or have no branch: most keys are dropped for being under a bar, and the bar is
// found bit by bit, by counting the keys that reach it.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "topk/order.h"

namespace atenport::cpu {

constexpr int64_t kLongestPiece = 2048;

// T is an unsigned integer of the element's size.
template <class T>
class Selector {
 public:
  void start(int64_t k) { k_ = k, held_ = 0, bar_ = 0, is_saturated_ = false; }

  // `first` is the position of the first of the elements.
  void feed(const Order<T> order, const T* elements, int count, int64_t first) {
    if (is_saturated_) return;
    reserve(count);
    if (bar_ == 0 && count < std::max(4 * k_, kFew)) {
      T* const keys = keys_.data() + held_;
      for (int i = 0; i < count; ++i) keys[i] = order(elements[i]);
      std::iota(positions_.data() + held_, positions_.data() + held_ + count, first);
      held_ += count;
    } else {
      filter(order, elements, count, first);
    }
    if (held_ >= 2 * k_ + kFew) keep_best();
  }

  // `later` has seen a later part of the slice.
  void absorb(const Selector& later) {
    reserve(later.held_);
    std::copy_n(later.keys_.data(), later.held_, keys_.data() + held_);
    std::copy_n(later.positions_.data(), later.held_, positions_.data() + held_);
    held_ += later.held_;
  }

  // The k best positions, in order.
  const int64_t* finish() {
    if (held_ > k_ + kFew / 2) keep_best();
    sorted_positions_.resize(positions_.size());
    held_ <= kMostRanked ? sort_by_ranks() : sort_by_bytes();
    return positions_.data();
  }

 private:
  static constexpr int64_t kFew = 32, kMostRanked = 96;

  void filter(const Order<T> order, const T* elements, int count, int64_t first) {
    alignas(64) T keys[kLongestPiece];
    T best = 0;
    for (int i = 0; i < count; ++i) best = std::max(best, keys[i] = order(elements[i]));
    if (best < bar_) return;
    if (count >= 4 * k_ && count_from(bar_, keys, count) > 2 * k_) raise_bar(keys, count);
    int64_t held = held_;
    for (int i = 0; i < count; i += 64) {
      for (uint64_t left = reaching(keys + i, std::min(count - i, 64)); left; left &= left - 1) {
        const int place = i + std::countr_zero(left);
        keys_[held] = keys[place];
        positions_[held++] = first + place;
      }
    }
    held_ = held;
  }

  static int64_t count_from(T bar, const T* keys, int64_t count) {
    // Counters as wide as the keys save unpacking them.
    constexpr int64_t kMostAtOnce = sizeof(T) == 1 ? 224 : 1 << 15;
    int64_t total = 0;
    for (int64_t first = 0; first < count; first += kMostAtOnce) {
      T reached = 0;
      const int64_t end = std::min(first + kMostAtOnce, count);
      for (int64_t i = first; i < end; ++i) reached += keys[i] >= bar;
      total += reached;
    }
    return total;
  }

  // A bar that at least k of the keys reach, and fewer than k exceed unless just k reach it.
  T bar_for(const T* keys, int64_t count) const {
    T bar = 0;
    for (T bit = ~Order<T>::kMagnitude; bit; bit >>= 1) {
      const int64_t reached = count_from(bar | bit, keys, count);
      bar |= reached >= k_ ? bit : 0;
      if (reached == k_) break;
    }
    return bar;
  }

  // The maxima of groups are fewer to count, and whatever k of them reach, k of the keys do.
  void raise_bar(const T* keys, int count) {
    alignas(64) T maxima[kLongestPiece / 2];
    for (; count >= std::max(6 * k_, 2 * kFew); keys = maxima) {
      count /= 2;
#pragma GCC ivdep
      for (int i = 0; i < count; ++i) maxima[i] = std::max(keys[i], keys[i + count]);
    }
    bar_ = std::max(bar_, bar_for(keys, count));
  }

  // A bit for each of up to 64 keys.
  uint64_t reaching(const T* keys, int count) const {
    uint8_t flags[64] = {};
    const T bar = bar_;
    if (count == 64) {
      for (int i = 0; i < 64; ++i) flags[i] = keys[i] >= bar;
    } else {
      for (int i = 0; i < count; ++i) flags[i] = keys[i] >= bar;
    }
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 8) {
      uint64_t eight;
      std::memcpy(&eight, flags + i, 8);
      bits |= eight * 0x0102040810204080 >> 56 << i;
    }
    return bits;
  }

  void reserve(int64_t more) {
    if (held_ + more <= std::ssize(keys_)) return;
    keys_.resize(std::max(held_ + more, std::min(2 * held_, 2 * k_)));
    positions_.resize(keys_.size());
  }

  // Keeps k, in the order of their positions. Later elements then lose any tie with the last.
  void keep_best() {
    T* const keys = keys_.data();
    int64_t* const positions = positions_.data();
    const T bar = bar_for(keys, held_);
    is_saturated_ = bar == Order<T>::kAll;
    int64_t ties = k_ - (is_saturated_ ? 0 : count_from(bar + 1, keys, held_));
    for (int64_t i = 0, kept = 0, held = held_; i < held; ++i) {
      const T key = keys[i];
      keys[kept] = key;
      positions[kept] = positions[i];
      ties -= key == bar;
      kept += (key > bar) | ((key == bar) & (ties >= 0));
    }
    held_ = k_;
    bar_ = std::max(bar_, T(bar + 1));
  }

  void sort_by_ranks() {
    const T* const keys = keys_.data();
    const int held = held_;
    constexpr int kLanes = 32 / sizeof(T);
    T ranks[kMostRanked];
    for (int first = 0; first < held; first += kLanes) {
      T own[kLanes], rank[kLanes] = {};
      for (int i = 0; i < kLanes; ++i) own[i] = keys[std::min(first + i, held - 1)];
      for (int j = 0; j < held; ++j) {
        const T other = keys[j], first_later = std::clamp(j - first + 1, 0, kLanes);
#pragma GCC unroll 1
        for (T i = 0; i < kLanes; ++i) {
          rank[i] += (other > own[i]) | ((other == own[i]) & (i >= first_later));
        }
      }
      std::copy_n(rank, kLanes, ranks + first);
    }
    for (int i = 0; i < held; ++i) sorted_positions_[ranks[i]] = positions_[i];
    positions_.swap(sorted_positions_);
  }

  // A stable radix sort.
  void sort_by_bytes() {
    const int64_t held = held_;
    sorted_keys_.resize(keys_.size());
    T differing = 0;
    for (int64_t i = 0; i < held; ++i) differing |= keys_[i] ^ keys_[0];
    for (int shift = 0; shift < Order<T>::kBits; shift += 8) {
      if (!uint8_t(differing >> shift)) continue;
      const T* const keys = keys_.data();
      std::array<int64_t, 256> places{};
      for (int64_t i = 0; i < held; ++i) ++places[uint8_t(~keys[i] >> shift)];
      int64_t before = 0;
      for (int64_t& place : places) before += std::exchange(place, int64_t{before});
      for (int64_t i = 0; i < held; ++i) {
        const int64_t place = places[uint8_t(~keys[i] >> shift)]++;
        sorted_keys_[place] = keys[i];
        sorted_positions_[place] = positions_[i];
      }
      keys_.swap(sorted_keys_);
      positions_.swap(sorted_positions_);
    }
  }

  int64_t k_, held_;
  T bar_;              // A key under it is not among the best.
  bool is_saturated_;  // It holds k of the best key that there is.
  std::vector<T> keys_, sorted_keys_;
  std::vector<int64_t> positions_, sorted_positions_;
};

}  // namespace atenport::cpu
