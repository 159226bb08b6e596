# Builds the wheel for the stable ABI, which starts at Python 3.12, and tags both wheels.
name: onnx-scanify-packaging
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - nanobind=2.12
  - scikit-build-core=1.1
  - auditwheel=6
