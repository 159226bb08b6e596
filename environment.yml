name: onnx-scanify
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The product
  - libonnx=1.22
  - onnxruntime-cpp=1.24.2=*cpu  # For the headers
  - onnxruntime=1.26.0=*cpu  # For the library, which ./dev puts in the place of the older one
  - eigen=5.0
  - cxxopts=3.2
  - fmt=12
  - nlohmann_json=3.12
  # Building and packaging
  - cxx-compiler
  - gxx=15
  - sysroot_linux-64=2.28  # The oldest glibc that the packages run on
  - cmake=4
  - ninja=1.13
  - ccache=4
  - patchelf=0.19
  - python=3.11
  - pip
  - nanobind=2.12
  - scikit-build-core=1.1
  # Tests, fuzzing and the benchmark
  - doctest=2.5
  - pytest=9
  - onnx=1.22
  - sympy  # For the quantizer of ONNX Runtime
  - clangxx=22
  - compiler-rt=22
  - matplotlib-base=3.11
  - time=1.10
  # Linters
  - clang-tools=22
  - ruff=0.16
  - mypy=2.3
