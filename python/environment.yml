# What makes the archive and the wheel, and tests the Python package. `./run` makes it in .envs/python.
name: tercet-python
channels:
  - conda-forge
dependencies:
  - patchelf
  - python 3.12.*
  - pip
  - pip:
      - nanobind>=2.7,<3
      - numpy>=2,<3
      - pillow>=11
      - ray[data]>=2.50,<3
      - scikit-build-core>=0.11,<2
