# NVIDIA's assembler, to check the tensor cores' PTX without a card. `./run test` makes it in .envs/ptxas.
name: tercet-ptxas
channels:
  - conda-forge
dependencies:
  - cuda-nvcc-tools >=12,<14
