# LiteX, which generates the system around the overlay. `./run` makes it in .envs/gateware. The versions are exact,
# since a bitstream's manifest must say what went into it.
name: tercet-gateware
channels:
  - conda-forge
dependencies:
  - python 3.12.*
  - litex 2026.08
  - litedram 2026.08
  - liteeth 2026.08
  - pip
  - pip:
      - litex-boards==2023.12
      # conda-forge's is older, and cannot read Python 3.12's bytecode.
      - migen==0.10.0
