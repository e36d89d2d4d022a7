# The peers, and the frameworks that export the networks. `./run benchmark` makes this environment.
name: tercet-benchmarks
channels:
  - conda-forge
dependencies:
  - python >=3.11,<3.14
  - pip
  - pip:
      - mnn>=3.6,<4
      - ncnn>=1.0.20260701
      - numpy>=2,<3
      - onnx>=1.24,<2
      - onnxruntime>=1.32,<2
      - onnxscript>=0.7,<1
      - openvino>=2026.5,<2027
      - pillow>=11
      - pnnx>=20260701
      - py-cpuinfo>=9,<10
      - timm>=1.0.20,<2
      - torch>=2.16,<3
      - torchvision>=0.29,<1
      - transformers>=5.27,<6
