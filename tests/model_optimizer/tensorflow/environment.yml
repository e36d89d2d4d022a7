# The frameworks that write the test models for the TensorFlow, Keras and TFLite importers. `./run` makes it in
# .envs/tensorflow. tf-keras is Keras 2, and must have TensorFlow's version.
name: tercet-tensorflow
channels:
  - conda-forge
dependencies:
  - python 3.12.*
  - pip
  - pip:
      - keras>=3.10,<3.17
      - tensorflow-cpu==2.19.*
      - tf-keras==2.19.*
