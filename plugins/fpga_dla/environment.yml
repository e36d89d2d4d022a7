# The tools that simulate, lint and synthesise the overlay's RTL. `./run` makes this environment in .envs/rtl.
name: tercet-rtl
channels:
  - conda-forge
dependencies:
  - verilator >=5.030,<6
