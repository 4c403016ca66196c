find_package(OpenCL REQUIRED)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# What Ozma itself uses.
add_library(ozma-fft-core STATIC
    card.cpp chirp_plan.cpp detect_plan.cpp device.cpp disk_cache.cpp kernel_source.cpp layout.cpp opencl.cpp pacer.cpp
    passes.cpp pinned_memory.cpp plan.cpp planner.cpp power_plan.cpp queue.cpp quirks.cpp transform.cpp tuning.cpp
    twiddles.cpp)
compile_sooner(ozma-fft-core)
target_include_directories(ozma-fft-core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(ozma-fft-core PUBLIC OpenCL::OpenCL PRIVATE ozma-kernels ozma-warnings ${CMAKE_DL_LIBS})

# The installed library. It exports only the C functions, so its copy of the Khronos bindings cannot meet a user's.
add_library(ozma-fft SHARED c_api.cpp)
add_library(ozma::fft ALIAS ozma-fft)
set_target_properties(ozma-fft PROPERTIES
    EXPORT_NAME fft VERSION 1.0.0 SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ozma-fft PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_include_directories(ozma-fft PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(ozma-fft PUBLIC OpenCL::OpenCL PRIVATE ozma-fft-core ozma-warnings)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ozma-fft)
write_basic_package_version_file(ozma-fft-config-version.cmake COMPATIBILITY AnyNewerVersion)
# The pkg-config file finds the rest from where it is, so that the installed tree can move.
file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(ozma-fft.pc.in ozma-fft.pc @ONLY)

install(TARGETS ozma-fft EXPORT ozma-fft-targets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT ozma-fft-targets NAMESPACE ozma:: DESTINATION ${package_folder})
install(FILES ozma-fft-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ozma-fft-config-version.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ozma-fft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
