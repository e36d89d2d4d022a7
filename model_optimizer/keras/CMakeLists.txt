find_package(nlohmann_json 3.11 REQUIRED)
# HDF5's own package files ask for a C compiler, and for the headers of its codecs.
set(HIGHFIVE_FIND_HDF5 OFF)
find_package(HighFive 3 REQUIRED)
find_library(HDF5_LIBRARY hdf5 REQUIRED)
find_library(HDF5_HL_LIBRARY hdf5_hl REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

tercet_add_importer(keras
  tensorflow_ops nlohmann_json::nlohmann_json HighFive::Include ${HDF5_HL_LIBRARY} ${HDF5_LIBRARY} ${ZIP_LIBRARY})
