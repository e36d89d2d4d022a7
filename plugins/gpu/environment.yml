# PoCL, an OpenCL device on the processor, for machines with no GPU. `./run` makes it in .envs/opencl.
name: tercet-opencl
channels:
  - conda-forge
dependencies:
  - pocl-cpu >=7,<8
  # PoCL links each kernel with it.
  - ld_impl_linux-64
