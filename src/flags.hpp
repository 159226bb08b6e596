// The one list of the flags. The command line, its help and the Python module are all made from it.
//
// A new flag is a field of `Options` and a line here. Python's type checkers cannot read C++, so it is also
// a line in python/onnx_scanify/_options.py. A test checks that the two match.
#pragma once

#include <array>
#include <string_view>
#include <tuple>

#include "scanify/options.hpp"

namespace scanify {

/// The type of the field decides how its value is written and checked: see `read_value` in src/cli/arguments.cpp.
template <class Field>
struct Flag {
  std::string_view group;  // Its heading in the help. The flags of one group stand together.
  std::string_view name;   // Python has "_" for each "-".
  Field Options::* field;
  std::string_view value;  // The help shows this after the name.
  std::string_view help;
  bool is_for_compare_too = false;
};

template <class Field, class... Rest>
Flag(std::string_view, const char*, Field Options::*, Rest...) -> Flag<Field>;

inline constexpr std::string_view kRuntimeFlags = "The runtime and the form";
inline constexpr std::string_view kStreamFlags = "Frame by frame";
inline constexpr std::string_view kSizeFlags = "Size and speed";
inline constexpr std::string_view kInputFlags = "Fixing and freeing the inputs";
inline constexpr std::string_view kCheckFlags = "Checking the result";

inline constexpr std::tuple kFlags{
    Flag{kRuntimeFlags, "target", &Options::target, " NAME|FILE.json", "use only what this runtime runs right"},
    Flag{kRuntimeFlags, "allow-unsupported", &Options::allow_unsupported, "",
         "write the model although the target cannot run all of it"},
    Flag{kRuntimeFlags, "outputs", &Options::outputs, " NAME[,NAME]",
         "keep only these values, as the outputs; an inner one may be named"},
    Flag{kRuntimeFlags, "float", &Options::float32, "", "compute in float32 what was float16 or quantized"},
    Flag{kRuntimeFlags, "to", &Options::to, " scan|loop|unroll|native",
         "the form of the result (scan, or what the target needs)"},
    Flag{kRuntimeFlags, "opset", &Options::opset, " N", "raise or lower the model to this opset"},
    Flag{kRuntimeFlags, "loops", &Options::loops, "", "also convert Loops that iterate over a tensor"},
    Flag{kRuntimeFlags, "roll", &Options::roll, "", "also convert steps that the exporter has unrolled"},
    Flag{kRuntimeFlags, "keep", &Options::keep, " NAME[,NAME]",
         "leave these operators, or the nodes so named, as they are"},
    Flag{kStreamFlags, "stream", &Options::stream, " DIM|INPUT=AXIS",
         "take the sequence chunk by chunk along this axis (repeatable)"},
    Flag{kStreamFlags, "expose-state", &Options::expose_state, "[=NODE,...]",
         "carry only the recurrent state in and out"},
    Flag{kStreamFlags, "state", &Options::states, " IN=OUT",
         "the model's own state: output OUT is the next call's input IN (repeatable)"},
    Flag{kStreamFlags, "sequence", &Options::sequence, "", "do many calls of a step model in one"},
    Flag{kStreamFlags, "stateless", &Options::stateless, "", "for --sequence: no output is fed back as an input"},
    Flag{kSizeFlags, "quantize", &Options::quantize, " int8|w8a16|w8a8",
         "8-bit recurrent weights, or the whole model in fixed integers for an NPU"},
    Flag{kSizeFlags, "min-snr", &Options::min_snr, " DB",
         "the least SNR on the samples that a quantized result may have (20)"},
    Flag{kSizeFlags, "simplify", &Options::simplify, "", "compute now what needs no input"},
    Flag{kSizeFlags, "freeze-initializers", &Options::freeze_initializers, "",
         "treat initializers that are also inputs as constants"},
    Flag{kInputFlags, "dim", &Options::dims, " NAME=N", "fix a named dimension (repeatable)", true},
    Flag{kInputFlags, "shape", &Options::shapes, " INPUT=SIZE,...",
         "fix an input's shape; a name, as in x=N,T,12, frees a traced size (repeatable)", true},
    Flag{kInputFlags, "set", &Options::set, " INPUT=V[,V...]", "make an input a constant (repeatable)", true},
    Flag{kCheckFlags, "verify", &Options::verify, "", "compare IN and the result in ONNX Runtime before writing"},
    Flag{kCheckFlags, "input", &Options::inputs, " NAME=FILE",
         "an input for that comparison: .npy, .npz or .pb (repeatable)", true},
    Flag{kCheckFlags, "samples", &Options::samples, " [NAME=]FILE|DIR",
         "real inputs, to verify and quantize on (repeatable)", true},
    Flag{kCheckFlags, "tolerance", &Options::tolerance, " X",
         "a fixed limit on differences, as a share of max(1, largest output)", true},
    Flag{kCheckFlags, "save-samples", &Options::save_samples, " DIR",
         "verify, and write the inputs and the original's outputs"}};

template <class Visit>
void for_each_flag(Visit visit) {
  std::apply([&](const auto&... flags) { (visit(flags), ...); }, kFlags);
}

/// The words for the values of each enumeration. The argument only picks the overload.
constexpr auto choices_of(Form /*any*/) {
  return std::array{std::pair{"scan", Form::scan}, std::pair{"unroll", Form::unroll}, std::pair{"loop", Form::loop},
                    std::pair{"native", Form::native}};
}
constexpr auto choices_of(Quantize /*any*/) {
  return std::array{std::pair{"int8", Quantize::int8}, std::pair{"w8a16", Quantize::w8a16},
                    std::pair{"w8a8", Quantize::w8a8}};
}

inline CompareOptions compare_options(const Options& options) {
  return {options.dims, options.shapes,  options.inputs,  options.tolerance,
          options.set,  options.samples, options.progress};
}

}  // namespace scanify
