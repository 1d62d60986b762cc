// What every kernel is made of: quads of floats, quick division, and groups of lanes.
#pragma once

#include <intrinsics.cuh>

#include "arguments.h"

#define UNROLL _Pragma("unroll")

// A thread's number in a grid of blocks of kBlockThreads.
DEVICE unsigned thread_number(unsigned block = blockIdx.x) { return block * kBlockThreads + threadIdx.x; }

struct Division {
  unsigned quotient, remainder;
};

DEVICE Division divide(unsigned n, const Divisor& by) {
  const unsigned quotient = (__umulhi(n, by.multiplier) + n) >> by.shift;
  return {quotient, n - quotient * by.value};
}

// Calls use(i, load(i)) for i from first up to end, with Count loads in flight at once. Unrolling a plain loop does not
// do that: the compiler keeps each load behind its own test of the end.
template <int Count, class Load, class Use>
DEVICE void in_flight(unsigned first, unsigned end, unsigned stride, Load load, Use use) {
#pragma unroll 1
  for (; first < end; first += Count * stride) {
    decltype(load(0)) loaded[Count];
    UNROLL
    for (int i = 0; i < Count; i++) loaded[i] = load(first + i * stride < end ? first + i * stride : first);
    UNROLL
    for (int i = 0; i < Count; i++) {
      if (first + i * stride < end) use(first + i * stride, loaded[i]);
    }
  }
}

// Quad is four floats in registers. Index it only in unrolled loops.
struct Quad {
  float v[4];

  DEVICE float& operator[](int i) { return v[i]; }
  DEVICE float operator[](int i) const { return v[i]; }
};

// make_quad gives {f(0), f(1), f(2), f(3)}.
template <class F>
DEVICE Quad make_quad(F f) {
  return {f(0), f(1), f(2), f(3)};
}

DEVICE Quad operator+(Quad a, Quad b) {
  return make_quad([&](int i) { return a[i] + b[i]; });
}

DEVICE Quad load_quad(const float* from) {
  const float4 v = load_vector(from);
  return {v.x, v.y, v.z, v.w};
}

DEVICE void store_quad(float* to, Quad q) { store_vector(to, float4{q[0], q[1], q[2], q[3]}); }

// Span is a quad's place in an array. It is cut short by the end of a row, and takes one vector access where it is
// whole and aligned. Elements past its end load as zeros.
struct Span {
  unsigned start;
  int count;

  DEVICE bool is_vector() const { return count == 4 && start % 4 == 0; }

  DEVICE Quad load(const float* array) const {
    if (is_vector()) return load_quad(array + start);
    return make_quad([&](int i) { return i < count ? array[start + i] : 0.0f; });
  }

  DEVICE void store(float* array, Quad q) const {
    if (is_vector()) return store_quad(array + start, q);
    UNROLL
    for (int i = 0; i < 4; i++) {
      if (i < count) array[start + i] = q[i];
    }
  }
};

// The span that starts at a column within a row of a matrix.
DEVICE Span span_at(unsigned row, unsigned col, unsigned cols) { return {row * cols + col, int(min(cols - col, 4u))}; }

// Group is a power of two of neighbouring lanes that fold their values together, each lane getting the same bits.
// The whole warp calls a fold, so a lane with no work still takes part.
struct Group {
  int lanes;

  DEVICE int lane() const { return threadIdx.x & (lanes - 1); }
  DEVICE unsigned number(unsigned thread) const { return thread >> (__ffs(lanes) - 1); }

  // Calls step(mask) for each round of a fold, so that several folds can overlap their exchanges.
  template <class Step>
  DEVICE void rounds(Step step) const {
    UNROLL
    for (int mask = 1; mask < kWarpSize; mask *= 2) {
      if (mask >= lanes) break;
      step(mask);
    }
  }

  DEVICE float largest(float x) const {
    rounds([&](int mask) { x = fmaxf(x, exchange(x, mask)); });
    return x;
  }

  template <class... T>
  DEVICE void sum(T&... x) const {
    rounds([&](int mask) { ((x += exchange(x, mask)), ...); });
  }

  DEVICE void sum(Quad& q) const { sum(q[0], q[1], q[2], q[3]); }
};
