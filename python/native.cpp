// The private half of the Python package. Models cross as bytes and reports as JSON, so that it shares no C++ type with
// the onnx and onnxruntime modules.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "scanify/scanify.hpp"
#include "src/cli/run.hpp"
#include "src/flags.hpp"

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

/// Hands the progress to `show`, unless that is None, and lets Ctrl-C end a long run.
Options with_progress(Options options, nb::handle show) {
  options.progress = [show](std::string_view stage, double fraction) {
    const nb::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!show.is_none()) show(stage, fraction);
  };
  return options;
}

nb::tuple convert(nb::handle model, const Options& given, nb::handle progress) {
  const Options options = with_progress(given, progress);
  scanify::Source source = source_of(model);
  const scanify::Conversion result = without_gil([&] { return scanify::convert(std::move(source), options); });
  return nb::make_tuple(nb::bytes(result.model.data.data(), result.model.data.size()), to_json(result.report));
}

std::string convert_file(nb::handle model, const std::filesystem::path& target, const Options& given,
                         nb::handle progress) {
  const Options options = with_progress(given, progress);
  scanify::Source source = source_of(model);
  return without_gil([&] { return to_json(scanify::convert_file(std::move(source), target, options)); });
}

std::string inspect(nb::handle model, const Options& given, nb::handle progress) {
  const scanify::InspectOptions options{given.target, with_progress(given, progress).progress};
  scanify::Source source = source_of(model);
  return without_gil([&] { return to_json(scanify::inspect(std::move(source), options)); });
}

std::string compare(nb::handle first, nb::handle second, const Options& options, nb::handle progress) {
  scanify::Source expected = source_of(first);
  scanify::Source actual = source_of(second);
  const scanify::CompareOptions given = compare_options(with_progress(options, progress));
  return without_gil([&] {
    return scanify::to_json({.verification = scanify::compare(std::move(expected), std::move(actual), given)});
  });
}

/// The type of a field, or of what it holds if it is optional.
template <class Field>
struct ValueOf : std::type_identity<Field> {};
template <class Item>
struct ValueOf<std::optional<Item>> : std::type_identity<Item> {};

/// An enumeration is set by its word.
template <class Field>
void add_option(const scanify::Flag<Field>& flag, nb::class_<Options>& options) {
  std::string name(flag.name);
  std::ranges::replace(name, '-', '_');
  using Value = ValueOf<Field>::type;
  if constexpr (std::is_enum_v<Value>) {
    const auto set = [flag](Options& self, nb::handle given) {
      nb::list words;
      for (const auto& [word, value] : scanify::choices_of(Value())) {
        words.append(word);
        if (given.equal(nb::str(word))) {
          self.*flag.field = value;
          return;
        }
      }
      throw nb::value_error(
          nb::str("{} takes {}, not {!r}").format(flag.name, nb::str(" or ").attr("join")(words), given).c_str());
    };
    options.def_prop_rw(name.c_str(), [](const Options& /*self*/) { return nb::none(); }, set);
  } else {
    options.def_rw(name.c_str(), flag.field);
  }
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
  nb::class_<scanify::SampleSource>(module, "SampleSource").def(nb::init<std::filesystem::path, std::string>());
  nb::class_<Options> options(module, "Options");
  options.def(nb::init());
  scanify::for_each_flag([&](const auto& flag) { add_option(flag, options); });
  module.def("convert", convert, nb::arg(), nb::arg(), nb::arg().none());
  module.def("convert_file", convert_file, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("compare", compare, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("inspect", inspect, nb::arg(), nb::arg(), nb::arg().none());
  module.def("version", scanify::version).def("can_verify", scanify::can_verify).def("targets", scanify::targets);
  module.def("run_program", [](const std::vector<nb::bytes>& words) {
    std::vector<std::string> text;
    for (const nb::bytes& word : words) text.emplace_back(word.c_str(), word.size());
    return scanify::run_program(text);
  });
  nb::register_exception_translator(translate);
}
