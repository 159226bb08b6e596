#pragma once

#include "tests/support/support.hpp"

namespace scanify {

/// Writes layers on values of the shape [2, 4, steps]. Each takes the name of its input, and returns that of its
/// output.
class Stack {
 public:
  std::string text;
  NamedTensors constants;

  /// Layers that keep the length, and read no later chunk. `depth` bounds how they nest.
  std::string causal(std::string x, int depth, bool may_stride = true) {
    for (int64_t layers = between(1, 3); layers > 0; --layers) {
      const int64_t kind = between(0, depth > 0 ? 11 : 6);
      if (kind <= 6) {
        x = simple(x, kind);
      } else if (kind == 7) {
        x = node("Add", x + ", " + causal(x, depth - 1, may_stride));
      } else if (kind == 8) {
        const int64_t steps = between(1, 5);
        x = cut(causal(pad(x, steps, 0), depth - 1, false), steps, 0);
      } else if (kind == 9) {
        const int64_t steps = between(1, 4);
        x = pad(causal(cut(x, steps, 0), depth - 1, false), steps, 0);
      } else if (may_stride) {
        x = down_and_up(x, depth - 1);
      }
    }
    return node("Tanh", x);
  }

  /// One layer that may read ahead, and change the length.
  std::string any(const std::string& x, bool may_stride = true) {
    const int64_t taps = between(1, 5);
    const int64_t stride = may_stride ? between(1, 3) : 1;
    const std::string window =
        fmt::format("pads = [{}, {}], strides = [{}]", between(0, taps - 1), between(0, taps - 1), stride);
    switch (between(0, 12)) {
      case 0:
        return node(fmt::format("Conv <{}, dilations = [{}]>", window, between(1, 2)), x + ", " + random({4, 4, taps}));
      case 1:
        return node(fmt::format("ConvTranspose <{}, output_padding = [{}]>", window, between(0, stride - 1)),
                    fmt::format("{}, {}, {}", x, random({4, 4, taps}), random({4})));
      case 2: return node(fmt::format("{} <{}, kernel_shape = [{}]>", pool(), window, taps), x);
      case 3: {
        const auto op = one_of<std::string>({"MaxPool", "AveragePool"});
        return node(fmt::format("{} <{}, kernel_shape = [{}], ceil_mode = 1>", op, window, taps), x);
      }
      case 4:
        return node(
            fmt::format("Conv <auto_pad = \"SAME_{}\", strides = [{}]>", chance(0.5) ? "UPPER" : "LOWER", stride),
            x + ", " + random({4, 4, taps + stride - 1}));
      case 5: return pad(x, between(0, 3), between(0, 3));
      case 6:
        return node(fmt::format("Pad <mode = \"{}\">", chance(0.5) ? "edge" : "reflect"),
                    fmt::format("{}, {{0, 0, {}, 0, 0, {}}}", x, between(0, 3), between(0, 3)));
      case 7: return cut(x, between(0, 2), between(0, 3));
      case 8:
        return node("Slice", fmt::format("{}, {{{}}}, {{{}}}, {{2}}, {{{}}}", x, between(0, 2), INT32_MAX, stride));
      case 9: return upsampled(x, one_of<std::string>({"half_pixel", "asymmetric"}), "linear", between(2, 3));
      case 10: return centred(x);
      case 11: return node("Add", x + ", " + node("Gather <axis = 2>", fmt::format("{}, {{{}}}", x, between(0, 2))));
      default: return simple(x, between(3, 4));
    }
  }

  /// One layer that keeps the length, however short it is.
  std::string centred(const std::string& x) {
    const int64_t half = between(1, 3);
    const std::string pads = fmt::format("pads = [{0}, {0}]", half);
    const std::string weights = fmt::format("{}, {}", random({4, 4, (2 * half) + 1}), random({4}));
    switch (between(0, 4)) {
      case 0: return node("Add", x + ", " + node("Tanh", node("Conv <" + pads + ">", x + ", " + weights)));
      case 1: return node("ConvTranspose <" + pads + ">", x + ", " + weights);
      case 2: return node(fmt::format("{} <{}, kernel_shape = [{}]>", pool(), pads, (2 * half) + 1), x);
      case 3: return node("Conv", pad(x, half, half) + ", " + weights);
      default: return recurrent(x);
    }
  }

  /// A layer that is NaN on the zeros outside the sequence.
  std::string normalized(const std::string& x) { return node("Div", x + ", " + node("ReduceL2 <axes = [1]>", x)); }

  /// An output for the sequence so far.
  std::string summary(const std::string& x) {
    switch (between(0, 5)) {
      case 0: return node("Gather <axis = 2>", x + ", {-1}");
      case 1: return node("Slice", fmt::format("{}, {{-3}}, {{{}}}, {{2}}", x, INT32_MAX));
      case 2: return node("ReduceSum", x + ", {2}");
      case 3: return node("ReduceMean <axes = [2]>", x);
      case 4: return node("GlobalMaxPool", x);
      default: return last_cell_state(x);
    }
  }

  std::string recurrent(const std::string& x) {
    const std::string steps = node("Transpose <perm = [2, 0, 1]>", x);
    const std::string start = random({1, 2, 4});
    std::string y;
    if (chance(0.3)) {
      const std::string id = std::to_string(++count_);
      y = "steps" + id;
      text += fmt::format(
          R"(last{0}, steps{0} = Scan ({1}, {2}) <num_scan_inputs = 1, body = b{0} (float[2,4] h{0}, float[2,4] x{0})
          => (float[2,4] next{0}, float[2,4] y{0}) {{ sum{0} = Gemm (h{0}, {3}, x{0}) next{0} = Tanh (sum{0}) y{0} = Neg (next{0}) }}>
          )",
          id, random({2, 4}), steps, random({4, 4}));
    } else {
      const auto [op, gates] = one_of<std::pair<std::string, int64_t>>({{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}});
      const std::string operands =
          fmt::format("{}, {}, {}, {}{}", steps, random({1, 4 * gates, 4}), random({1, 4 * gates, 4}),
                      random({1, 8 * gates}), chance(0.5) ? ", _, " + start : "");
      y = node("Squeeze", node(op + " <hidden_size = 4>", operands) + ", {1}");
    }
    return node("Transpose <perm = [1, 2, 0]>", y);
  }

  std::string node(const std::string& op, const std::string& operands) {
    const std::string name = fmt::format("v{}", ++count_);
    text += fmt::format("{} = {} ({})\n", name, op, operands);
    return name;
  }

 private:
  std::string random(const Shape& shape) {
    const std::string name = fmt::format("k{}", ++count_);
    constants.emplace(name, normal(shape, 0.3));
    return name;
  }

  static std::string pool() { return one_of<std::string>({"MaxPool", "AveragePool", "LpPool"}); }

  std::string pad(const std::string& x, int64_t before, int64_t after) {
    if (after == 0 && before > 0 && chance(0.3)) return node("Concat <axis = 2>", random({2, 4, before}) + ", " + x);
    if (after > 0 && chance(0.3)) return node("Concat <axis = 2>", pad(x, before, 0) + ", " + random({2, 4, after}));
    const std::string value = chance(0.5) ? ", " + random({}) : "";
    return node("Pad", fmt::format("{}, {{0, 0, {}, 0, 0, {}}}{}", x, before, after, value));
  }

  std::string cut(const std::string& x, int64_t front, int64_t end) {
    if (chance(0.3)) return node("Pad", fmt::format("{}, {{0, 0, {}, 0, 0, {}}}", x, -front, -end));
    return node("Slice", fmt::format("{}, {{{}}}, {{{}}}, {{-1}}", x, front, end > 0 ? -end : INT64_MAX));
  }

  std::string convolution(const std::string& x) {
    const int64_t taps = between(1, 3);
    const int64_t dilation = between(1, 3);
    const auto groups = one_of<int64_t>({1, 2, 4});
    const int64_t reach = (taps - 1) * dilation;
    const auto conv = [&](const std::string& op, const std::string& data, int64_t before, int64_t after) {
      return node(
          fmt::format("{} <dilations = [{}], group = {}, pads = [{}, {}]>", op, dilation, groups, before, after),
          fmt::format("{}, {}, {}", data, random({4, 4 / groups, taps}), random({4})));
    };
    switch (between(0, 5)) {
      case 0: return conv("Conv", x, reach, 0);
      case 1: return conv("Conv", pad(x, reach, 0), 0, 0);
      case 2: return cut(conv("Conv", x, reach, reach), 0, reach);
      case 3: return pad(conv("Conv", x, 0, 0), reach, 0);
      case 4: return cut(conv("ConvTranspose", x, 0, 0), 0, reach);
      default: return conv("ConvTranspose", pad(x, reach, 0), reach, reach);
    }
  }

  /// Scaled down, since sums of sums would multiply the rounding of the first by the length each time.
  std::string running_sum(const std::string& x) {
    constants.emplace("tenth", scalar(Type::float32, 0.1));
    const std::string sums = node(fmt::format("CumSum <exclusive = {}>", between(0, 1)), x + ", {=2}");
    return node("Sin", node("Mul", sums + ", tenth"));
  }

  /// A backward layer over the channels, with time folded into its batch.
  std::string across_each_step(const std::string& x) {
    const std::string rows = node("Reshape", node("Transpose <perm = [1, 0, 2]>", x) + ", {4, -1, 1}");
    const std::string y = node("GRU <hidden_size = 1, direction = \"reverse\">",
                               fmt::format("{}, {}, {}", rows, random({1, 3, 1}), random({1, 3, 1})));
    return node("Add", x + ", " + node("Transpose <perm = [1, 0, 2]>", node("Reshape", y + ", {4, 2, -1}")));
  }

  std::string simple(const std::string& x, int64_t kind) {
    const int64_t steps = between(1, 3);
    switch (kind) {
      case 0:
      case 1: return convolution(x);
      case 2: return node(fmt::format("{} <kernel_shape = [{}], pads = [{}, 0]>", pool(), steps + 1, steps), x);
      case 3: return recurrent(x);
      case 4: return running_sum(x);
      case 5:
        return node("Sub",
                    x + ", " + (chance(0.5) ? cut(pad(x, steps, 0), 0, steps) : pad(cut(x, 0, steps), steps, 0)));
      default: return across_each_step(x);
    }
  }

  std::string upsampled(const std::string& x, const std::string& places, const std::string& mode, int64_t factor) {
    const std::string scales = fmt::format("k{}", ++count_);
    constants.emplace(scales, real_tensor(Type::float32, {1, 1, static_cast<double>(factor)}, {3}));
    return node(fmt::format(R"(Resize <coordinate_transformation_mode = "{}", mode = "{}">)", places, mode),
                x + ", _, " + scales);
  }

  std::string last_cell_state(const std::string& x) {
    const std::string steps = node("Transpose <perm = [2, 0, 1]>", x);
    const int id = ++count_;
    text += fmt::format("y{0}, h{0}, c{0} = LSTM <hidden_size = 4> ({1}, {2}, {3}, {4})\n", id, steps,
                        random({1, 16, 4}), random({1, 16, 4}), random({1, 32}));
    return fmt::format("c{}", id);
  }

  std::string down_and_up(const std::string& x, int depth) {
    const int64_t stride = between(2, 3);
    const int64_t taps = between(1, 5);
    const int64_t padding = between(std::max<int64_t>(taps - stride, 0), taps - 1);
    const std::string down =
        node(fmt::format("Conv <strides = [{}], pads = [{}, 0]>", stride, padding), x + ", " + random({4, 4, taps}));
    const std::string middle = causal(down, depth, false);
    if (chance(0.3)) return upsampled(middle, "half_pixel", "nearest", stride);
    const int64_t extent = between(1, 6);
    const std::string up = node(fmt::format("ConvTranspose <strides = [{}], output_padding = [{}]>", stride,
                                            std::max<int64_t>(stride - extent, 0)),
                                fmt::format("{}, {}, {}", middle, random({4, 4, extent}), random({4})));
    return cut(up, 0, std::max<int64_t>(extent - stride, 0));
  }

  int count_ = 0;
};

}  // namespace scanify
