find_package(OpenCL REQUIRED)

add_library(ozma-fft
    device.cpp kernel_source.cpp layout.cpp opencl.cpp passes.cpp plan.cpp power_plan.cpp disk_cache.cpp quirks.cpp
    twiddles.cpp)
target_include_directories(ozma-fft PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(ozma-fft PUBLIC OpenCL::OpenCL PRIVATE ozma-kernels ozma-warnings ${CMAKE_DL_LIBS})
