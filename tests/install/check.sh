#!/usr/bin/env bash
# Installs the project in each way that the manual gives, and uses it outside the checkout.
# Run it after ./dev package, as ./dev exec tests/install/check.sh. A git URL takes the last commit.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
commit=$(git -C "$root" rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$root/test_models/gru.onnx" in.onnx
cp -r "$root/examples/cmake" example
cp -r "$root/test_models" "$root/tests/install/jobs.py" .
python -c 'import numpy as np; np.save("frames.npy", np.random.default_rng(0).normal(size=(200, 8)))'

# converts WAY COMMAND...: the command must write out.onnx.
converts() {
  rm -f out.onnx
  "${@:2}" >/dev/null
  "$root/build/onnx-scanify" compare in.onnx out.onnx --quiet
  "$root/build/onnx-scanify" inspect out.onnx | grep --count '^has  *1 Scan$' >/dev/null
  echo "converted: $1"
}

bare() { env -i PATH=/usr/bin:/bin "$@"; }

# does_every_job WAY COMMAND...: runs the README's commands with that program.
does_every_job() {
  local words count=0
  while read -ra words; do
    "${@:2}" "${words[@]}" --quiet
    count=$((count + 1))
  done < <(sed -n 's/^\(\$ \)\{0,1\}onnx-scanify \(inspect \|test_models\)/\2/p' "$root/README.md")
  ((count > 7))
  echo "did every job: $1"
}

needs_no_conda() {
  local libraries
  libraries=$(bare ldd "$1")
  if grep -F -e "$CONDA_PREFIX" -e "$root" -e 'not found' <<<"$libraries"; then exit 1; fi
}

has_licences() {
  local text
  for text in {libonnx,libprotobuf,libabseil,fmt,onnxruntime}/LICENSE onnxruntime/ThirdPartyNotices.txt eigen/COPYING.MPL2 \
    libstdcxx/{COPYING3,RUNTIME.LIBRARY.EXCEPTION}; do
    [[ -s $1/$text ]] || { echo "$1 lacks $text" && exit 1; }
  done
}

# with_wheel FOLDER PACKAGES...: a new environment of only these, in which pip picks the wheel that fits.
with_wheel() {
  "$SCANIFY_CONDA" create --yes --quiet --prefix "$work/$1" --override-channels --channel conda-forge pip "${@:2}" >&2
  bare "$1/bin/python" -m pip install --quiet --root-user-action=ignore --no-index --find-links "$root/dist" onnx-scanify
  has_licences "$1"/lib/python3.??/site-packages/onnx_scanify-*.dist-info/licenses/third-party
}

# A build from a git URL compiles everything again. Optimizing would take most of its time, and show nothing more.
build_example() {
  cmake -S example -B "$1" -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O0 -DNDEBUG" "${@:2}" >/dev/null
  cmake --build "$1" --target convert-example >/dev/null
}

with_onnx='
import onnx, onnxruntime, onnx_scanify
model, report = onnx_scanify.convert(onnx.load("in.onnx"), target="tract", verify=True)
onnx.checker.check_model(model, full_check=True)
onnxruntime.InferenceSession(model.SerializeToString())
onnx.save(model, "out.onnx")'

cmake --install "$root/build" --prefix prefix >/dev/null
converts "cmake --install" bare prefix/bin/onnx-scanify in.onnx out.onnx --target tract --verify

build_example found -DCMAKE_PREFIX_PATH="$work/prefix"
converts find_package found/convert-example in.onnx out.onnx tract

build_example fetched -DSCANIFY_GIT="file://$root" -DSCANIFY_GIT_TAG="$commit"
converts FetchContent fetched/convert-example in.onnx out.onnx tract

mkdir archive
tar -xf "$root"/dist/*.tar.gz -C archive --strip-components 1
needs_no_conda archive/bin/onnx-scanify
has_licences archive/third-party-licences
does_every_job "the archive" bare archive/bin/onnx-scanify

bare python3 -m venv bare
bare bare/bin/pip install --quiet --no-index --find-links "$root/dist" onnx-scanify
needs_no_conda bare/lib/python*/site-packages/onnx_scanify/_native*.so
does_every_job "the wheel's command, without conda" bare bare/bin/onnx-scanify

# The oldest Python, and the newest for which onnx and the CPU build of onnxruntime can be had from conda-forge.
for version in 3.11 3.13; do
  with_wheel "$version" "python=$version" onnx 'onnxruntime=*=*cpu'
  converts "Python $version, after onnx and onnxruntime" bare "$version/bin/python" -c "$with_onnx"
  converts "Python $version, before them" bare "$version/bin/python" -c "import onnx_scanify; $with_onnx"
  bare "$version/bin/python" jobs.py
done
with_wheel newest python=3.15
converts "Python 3.15, alone" bare newest/bin/python -c \
  'import onnx_scanify; onnx_scanify.convert_file("in.onnx", "out.onnx", target="tract", verify=True)'

for wheel in "$root"/dist/*.whl; do
  "$root/.conda-packaging/bin/auditwheel" show "$wheel" | tr '\n' ' ' | grep --only-matching 'platform tag: "manylinux_2_\(1[0-9]\|2[0-8]\)_[^"]*"'
done

python -m venv --system-site-packages source
source/bin/pip install --quiet --no-index --no-build-isolation \
  --config-settings cmake.define.CMAKE_CXX_FLAGS_RELEASE="-O0 -DNDEBUG" "git+file://$root@$commit"
does_every_job "pip install from a git URL" source/bin/onnx-scanify
source/bin/python jobs.py
source/bin/python -m mypy --strict jobs.py
