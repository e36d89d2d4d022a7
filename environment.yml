# Everything that builds and tests Tercet. `./run` makes this environment in .envs/build.
name: tercet
channels:
  - conda-forge
dependencies:
  - clangxx_linux-64 >=21,<22
  - sysroot_linux-64 2.28.*
  - cmake >=3.25
  - ninja
  - ccache
  - onednn >=3.11,<4 threadpool*
  - tbb-devel >=2022.3
  - libhwy >=1.3,<2
  - pugixml >=1.14,<2
  - libonnx >=1.22
  - libprotobuf
  - flatbuffers >=24
  - zlib >=1.2
  - ocl-icd >=2.3
  - ocl-icd-system
  - opencl-headers
  - fmt >=11
  - xxhash >=0.8
  - cli11 >=2.5,<3
  - nlohmann_json >=3.11,<4
  - libzip >=1.10
  - libpng >=1.6
  - libjpeg-turbo >=3
  - gtest >=1.17
  - gmock
  - rapidcheck
