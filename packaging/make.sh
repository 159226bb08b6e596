#!/usr/bin/env bash
# Writes the archive and the wheels to dist/. ./dev package runs it, after the build and with both environments there.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/packages
tools=$PWD/.conda-packaging/bin
rm -rf "$work" dist
mkdir -p "$work" dist

python packaging/licences.py build/src/libscanify.so "$work/licences"

name=$(build/onnx-scanify --version | tr ' ' -)-linux-$(uname -m)
cmake --install build --prefix "$work/$name" --strip --component program >/dev/null
cmake --install build --prefix "$work/$name" --component bundle >/dev/null
cp -r "$work/licences" "$work/$name/third-party-licences"
tar -czf "dist/$name.tar.gz" -C "$work" "$name"

# One wheel for Python 3.11, and one for the stable ABI of 3.12 and all later versions.
for python in python "$tools/python"; do
  "$python" -m pip wheel --quiet --no-build-isolation --no-deps --wheel-dir "$work/wheels" \
    --config-settings build-dir='build-wheel-{cache_tag}' --config-settings cmake.define.SCANIFY_WERROR=ON \
    --config-settings cmake.define.SCANIFY_LICENCES="$work/licences" .
done
# They hold their libraries already, so this checks them and gives them the tag.
"$tools/auditwheel" repair --plat "manylinux_2_28_$(uname -m)" --only-plat --wheel-dir dist "$work"/wheels/*.whl 2>"$work/auditwheel.log" ||
  { cat "$work/auditwheel.log" >&2 && exit 1; }
ls dist/*
