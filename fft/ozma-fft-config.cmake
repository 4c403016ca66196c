# Defines the target ozma::fft.
include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
include(${CMAKE_CURRENT_LIST_DIR}/ozma-fft-targets.cmake)
