find_package(CLI11 2.5 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
# Their own package files ask for the headers of zlib and other codecs, which linking does not need.
find_library(JPEG_LIBRARY jpeg REQUIRED)
find_library(PNG_LIBRARY png REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

tercet_sources(sources)
add_library(tercet_apps STATIC ${sources})
target_link_libraries(tercet_apps
  PUBLIC Tercet::runtime fmt::fmt
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${JPEG_LIBRARY} ${PNG_LIBRARY} ${ZIP_LIBRARY} pthread)
# These two spend no time worth saving, and optimising their libraries' templates is slow.
set_source_files_properties(command_line.cpp report.cpp PROPERTIES COMPILE_OPTIONS -O0)
