// The counter-based generator and the shuffle, bit for bit as package device/random defines them.
#pragma once

#include "basics.cuh"

class Key {
 public:
  Key() = default;

  DEVICE Key(uint64_t seed, int64_t counter) {
    const uint64_t key = mix64(mix64(seed) + uint64_t(counter));
    low_ = unsigned(key);
    high_ = unsigned(key >> 32);
  }

  DEVICE unsigned bits(unsigned i) const { return mix32(mix32(i + low_) ^ high_); }

  // A number in [−1, 1).
  DEVICE float uniform(unsigned i) const { return float(int(bits(i)) >> 8) / (1 << 23); }

  // A bijection of [0, n).
  DEVICE unsigned permute(unsigned i, unsigned n) const {
    const int width = max(32 - __clz(n - 1), 2), low_bits = width / 2, high_bits = width - low_bits;
    do {
      unsigned high = i >> low_bits, low = i & ((1u << low_bits) - 1);
      high ^= scramble(low + low_) >> (32 - high_bits);
      low ^= scramble(high + high_) >> (32 - low_bits);
      high ^= scramble(low - high_) >> (32 - high_bits);
      low ^= scramble(high - low_) >> (32 - low_bits);
      i = high << low_bits | low;
    } while (i >= n);
    return i;
  }

 private:
  static constexpr unsigned kMulA = 0x85ebca6b, kMulB = 0xc2b2ae35;

  static DEVICE uint64_t mix64(uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  static DEVICE unsigned mix32(unsigned x) {
    x = (x ^ x >> 16) * kMulA;
    x = (x ^ x >> 13) * kMulB;
    return x ^ x >> 16;
  }

  static DEVICE unsigned scramble(unsigned x) {
    x *= kMulA;
    return (x ^ x >> 15) * kMulB;
  }

  unsigned low_ = 0, high_ = 0;
};
