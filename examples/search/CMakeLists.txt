# Builds against an installed Ozma: cmake -S examples/search -B build-example -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(ozma-search-example LANGUAGES CXX)

if(NOT TARGET ozma::search)
    find_package(ozma REQUIRED)
endif()

add_executable(find-signals find_signals.cpp)
target_link_libraries(find-signals PRIVATE ozma::search)
