# Verilator, which brings a compiler and make, to simulate and lint the overlay's RTL. `./run` makes it in .envs/rtl.
name: tercet-rtl
channels:
  - conda-forge
dependencies:
  - verilator >=5.040,<6
