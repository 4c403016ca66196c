find_package(PkgConfig REQUIRED)
pkg_check_modules(YAML_CPP REQUIRED IMPORTED_TARGET yaml-cpp)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ozma-config STATIC ${sources})
compile_sooner(ozma-config)
target_compile_options(ozma-config PRIVATE $<$<CONFIG:Release>:-O1>) # builds faster; the arithmetic is in the pipeline
target_link_libraries(ozma-config PUBLIC ozma-pipeline PRIVATE ozma-warnings PkgConfig::YAML_CPP)
