# The linters, and the independent engines that tests take expected values from. `./run` makes it in .envs/test.
name: tercet-test
channels:
  - conda-forge
dependencies:
  - clang-tools >=22,<23
  - clang >=22,<23
  - python 3.12.*
  - pip
  - pip:
      - mypy>=1.15,<3
      - numpy>=2,<3
      - onnx>=1.21,<1.25
      - onnxruntime>=1.24,<2
      - opencv-python-headless>=4.10,<5
      - openvino>=2026.4,<2027
      - pillow>=11
      - pytest>=8
      - ruff>=0.12,<1
