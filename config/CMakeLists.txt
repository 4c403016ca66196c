find_package(PkgConfig REQUIRED)
pkg_check_modules(YAML_CPP REQUIRED IMPORTED_TARGET yaml-cpp)

add_library(ozma-config job_file.cpp options.cpp quantity.cpp)
target_link_libraries(ozma-config PUBLIC ozma-pipeline PRIVATE ozma-warnings PkgConfig::YAML_CPP)
