// Drawing a step's batch from a data set: which rows, their values, and the warp that augments them.
#pragma once

#include "random.cuh"

// The row of the data set that is row i of a step's batch.
DEVICE unsigned source_row(const Order& order, int64_t step, unsigned i) {
  const uint64_t position = uint64_t(step) * order.batch + i, epoch = position / order.rows;
  const unsigned place = unsigned(position - epoch * order.rows);
  return order.shuffle ? Key(order.seed, epoch).permute(place, order.rows) : place;
}

DEVICE float raw_element(const Dataset& set, unsigned row, unsigned col) {
  const size_t i = size_t(row) * set.width + col;
  return set.bytes ? static_cast<const unsigned char*>(set.data)[i] : static_cast<const float*>(set.data)[i];
}

// Calls use(read), where read(row) gives a row's quad that starts at col, a multiple of four, before it is scaled.
// Columns past the row's end hold some other element of it. No form of read has a branch, so many can be in flight.
template <class Use>
DEVICE void with_reader(const Dataset& set, unsigned col, Use use) {
  const auto vector_reader = [&](auto* elements) {
    return [&set, start = elements + min(col, set.width - 4)](unsigned row) {
      const auto v = load_vector(start + size_t(row) * set.width);
      return Quad{float(v.x), float(v.y), float(v.z), float(v.w)};
    };
  };
  if (set.width % 4 != 0) {
    use([&](unsigned row) {
      return make_quad([&](int i) { return raw_element(set, row, min(col + i, set.width - 1)); });
    });
  } else if (set.bytes) {
    use(vector_reader(static_cast<const unsigned char*>(set.data)));
  } else {
    use(vector_reader(static_cast<const float*>(set.data)));
  }
}

// The turn, zoom and shift that a step draws for one image.
class Transform {
 public:
  DEVICE Transform(const Warp& warp, int64_t step, unsigned image) : warp_(warp) {
    constexpr float kPi = 3.14159265358979f;
    const Key key(warp.seed, step);
    const float zoom = 1 + key.uniform(4 * image + 1) * warp.zoom;
    sincospif(key.uniform(4 * image) * warp.rotate * (1 / kPi), &sin_, &cos_);
    sin_ /= zoom, cos_ /= zoom;
    right_ = key.uniform(4 * image + 2) * warp.shift;
    down_ = key.uniform(4 * image + 3) * warp.shift;
  }

  // An element of the warped image, where at(i) is element i of the original.
  template <class At>
  DEVICE float sample(unsigned element, At at) const {
    const Division pixel = divide(element, warp_.channels), line = divide(pixel.quotient, warp_.width);
    const int width = warp_.width.value, height = warp_.height;
    const float mid_x = 0.5f * (width - 1), mid_y = 0.5f * (height - 1);
    const float x = line.remainder - mid_x, y = line.quotient - mid_y;
    const float col = x * cos_ - y * sin_ + right_ + mid_x, row = x * sin_ + y * cos_ + down_ + mid_y;
    const float left = floorf(col), top = floorf(row);
    float sum = 0;
    UNROLL
    for (int corner = 0; corner < 4; corner++) {
      const float i = top + corner / 2, j = left + corner % 2;
      const bool inside = i >= 0 && i < height && j >= 0 && j < width;
      const float value = inside ? at((int(i) * width + int(j)) * warp_.channels.value + pixel.remainder) : warp_.fill;
      sum = fmaf(value, (1 - fabsf(row - i)) * (1 - fabsf(col - j)), sum);
    }
    return sum;
  }

 private:
  const Warp& warp_;
  float sin_, cos_, right_, down_;
};

// Does one block's share of a batch: a quad for each thread.
DEVICE void gather_batch(const BatchArgs& args, unsigned block) {
  const unsigned thread = thread_number(block), width = args.inputs.width;
  const Division place = divide(thread, args.quads);
  const unsigned row = place.quotient, col = 4 * place.remainder;
  if (row >= args.order.batch) return;
  const int64_t step = *args.order.step + args.ahead;
  const unsigned source = source_row(args.order, step, row);
  const float label = col == 0 && args.labels ? args.labels[source] : 0.0f;

  const auto scaled = [&](float raw) { return fmaf(raw, args.inputs.scale, args.inputs.shift); };
  Quad x;
  if (args.warp.height == 0) {
    with_reader(args.inputs, col, [&](auto read) { x = read(source); });
    x = make_quad([&](int i) { return scaled(x[i]); });
  } else {
    const Transform transform(args.warp, step, row);
    const auto original = [&](unsigned i) { return scaled(raw_element(args.inputs, source, i)); };
    x = make_quad([&](int i) { return transform.sample(min(col + i, width - 1), original); });
  }
  span_at(row, col, width).store(args.out, x);
  if (col == 0 && args.labels) args.labels_out[row] = label;
  if (thread == 0 && args.step_out) *args.step_out = step;
  if (thread == 0 && args.counter) *args.counter = step;
}
