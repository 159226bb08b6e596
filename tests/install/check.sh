#!/usr/bin/env bash
# Installs the project in each way that the manual gives, and converts a model with it, outside the checkout.
# Run it after ./dev package, as ./dev exec tests/install/check.sh. The ways that use git take the last commit.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
commit=$(git -C "$root" rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$root/test_models/lstm_stacked.onnx" in.onnx
cp -r "$root/examples/cmake" example

# Two of the ways compile everything again. Optimizing would take most of their time, and show nothing more.
quick="-O0 -DNDEBUG"

# converts WAY COMMAND...: the command must write out.onnx.
converts() {
  rm -f out.onnx
  "${@:2}" >/dev/null
  "$root/build/onnx-scanify" compare in.onnx out.onnx --quiet
  "$root/build/onnx-scanify" inspect out.onnx | grep --quiet 'no recurrent node'
  echo "converted: $1"
}

bare() { env -i PATH=/usr/bin:/bin "$@"; }

needs_no_conda() {
  local libraries
  libraries=$(bare ldd "$1")
  if grep -F -e "$CONDA_PREFIX" -e "$root" -e 'not found' <<<"$libraries"; then exit 1; fi
}

build_example() {
  cmake -S example -B "$1" -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="$quick" "${@:2}" >/dev/null
  cmake --build "$1" --target convert-example >/dev/null
}

with_onnx='
import onnx, onnxruntime, onnx_scanify
model, report = onnx_scanify.convert(onnx.load("in.onnx"), verify=True)
onnx.checker.check_model(model, full_check=True)
onnxruntime.InferenceSession(model.SerializeToString())
onnx.save(model, "out.onnx")'

cmake --install "$root/build" --prefix prefix >/dev/null
converts "cmake --install" bare prefix/bin/onnx-scanify in.onnx out.onnx --verify

build_example found -DCMAKE_PREFIX_PATH="$work/prefix"
converts find_package found/convert-example in.onnx out.onnx

build_example fetched -DSCANIFY_GIT="file://$root" -DSCANIFY_GIT_TAG="$commit"
converts FetchContent fetched/convert-example in.onnx out.onnx

mkdir archive
tar -xf "$root"/dist/*.tar.gz -C archive --strip-components 1
needs_no_conda archive/bin/onnx-scanify
converts "the archive" bare archive/bin/onnx-scanify in.onnx out.onnx --verify

bare python3 -m venv bare
bare bare/bin/pip install --quiet --no-index "$root"/dist/*.whl
needs_no_conda bare/lib/python*/site-packages/onnx_scanify/_native*.so
converts "the wheel's command, without conda" bare bare/bin/onnx-scanify in.onnx out.onnx --verify
converts "the wheel, without conda" bare bare/bin/python -c 'import onnx_scanify as s; s.convert_file("in.onnx", "out.onnx")'

python -m venv --system-site-packages wheel
wheel/bin/pip install --quiet --no-index "$root"/dist/*.whl
converts "the wheel, beside onnx and onnxruntime" wheel/bin/python -c "$with_onnx"
converts "the wheel, imported before them" wheel/bin/python -c "import onnx_scanify; $with_onnx"

python -m venv --system-site-packages source
source/bin/pip install --quiet --no-index --no-build-isolation \
  --config-settings cmake.define.CMAKE_CXX_FLAGS_RELEASE="$quick" "git+file://$root@$commit"
converts "pip install from git" source/bin/python -c "$with_onnx"
