# Builds against an installed ozma-fft: cmake -S examples/fft -B build-example -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(ozma-fft-examples LANGUAGES C CXX)

if(NOT TARGET ozma::fft)
    find_package(ozma-fft REQUIRED)
endif()

add_executable(find-tones find_tones.cpp)
target_link_libraries(find-tones PRIVATE ozma::fft)

add_executable(round-trip round_trip.c)
target_link_libraries(round-trip PRIVATE ozma::fft m)
