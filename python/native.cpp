// The private half of the Python package. Models cross as bytes and reports as JSON, so that it shares no C++ type with
// the onnx and onnxruntime modules.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "scanify/scanify.hpp"
#include "src/cli/run.hpp"

namespace nb = nanobind;
using scanify::Options;

namespace {

scanify::Source source_of(nb::handle model) {
  if (!nb::isinstance<nb::bytes>(model)) return nb::cast<std::filesystem::path>(model);
  const auto bytes = nb::borrow<nb::bytes>(model);
  return scanify::Bytes{{bytes.c_str(), bytes.size()}};
}

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release release;
  return work();
}

nb::tuple convert(nb::handle model, const Options& options) {
  scanify::Source source = source_of(model);
  const scanify::Conversion result = without_gil([&] { return scanify::convert(std::move(source), options); });
  return nb::make_tuple(nb::bytes(result.model.data.data(), result.model.data.size()), to_json(result.report));
}

std::string convert_file(nb::handle model, const std::filesystem::path& target, const Options& options) {
  scanify::Source source = source_of(model);
  return without_gil([&] { return to_json(scanify::convert_file(std::move(source), target, options)); });
}

std::string inspect(nb::handle model) {
  scanify::Source source = source_of(model);
  return without_gil([&] { return to_json(scanify::inspect(std::move(source))); });
}

std::string compare(nb::handle first, nb::handle second, const Options& options) {
  scanify::Source expected = source_of(first);
  scanify::Source actual = source_of(second);
  const scanify::CompareOptions given{options.dims, options.shapes, options.inputs, options.tolerance};
  return without_gil([&] {
    return scanify::to_json({.verification = scanify::compare(std::move(expected), std::move(actual), given)});
  });
}

void raise_as(const char* name, const scanify::Error& error) {
  const nb::object type = nb::module_::import_("onnx_scanify").attr(name);
  const nb::object report = nb::module_::import_("json").attr("loads")(to_json(error.report()));
  PyErr_SetObject(type.ptr(), type(error.what(), report).ptr());
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const scanify::VerificationError& error) {
    raise_as("VerificationError", error);
  } catch (const scanify::Error& error) {
    raise_as("Error", error);
  }
}

}  // namespace

NB_MODULE(_native, module) {  // NOLINT: nanobind's macro
  nb::enum_<scanify::Form>(module, "Form").value("scan", scanify::Form::scan).value("unroll", scanify::Form::unroll);
  nb::enum_<scanify::Quantize>(module, "Quantize").value("int8", scanify::Quantize::int8);
  nb::class_<Options>(module, "Options")
      .def(nb::init())
      .def_rw("to", &Options::to)
      .def_rw("keep", &Options::keep)
      .def_rw("opset", &Options::opset)
      .def_rw("loops", &Options::loops)
      .def_rw("expose_state", &Options::expose_state)
      .def_rw("quantize", &Options::quantize)
      .def_rw("freeze_initializers", &Options::freeze_initializers)
      .def_rw("dim", &Options::dims)
      .def_rw("shape", &Options::shapes)
      .def_rw("verify", &Options::verify)
      .def_rw("input", &Options::inputs)
      .def_rw("tolerance", &Options::tolerance);
  module.def("convert", convert).def("convert_file", convert_file).def("inspect", inspect).def("compare", compare);
  module.def("version", scanify::version).def("can_verify", scanify::can_verify);
  module.def("run_program", [](const std::vector<nb::bytes>& words) {
    std::vector<std::string> text;
    for (const nb::bytes& word : words) text.emplace_back(word.c_str(), word.size());
    return scanify::run_program(text);
  });
  nb::register_exception_translator(translate);
}
