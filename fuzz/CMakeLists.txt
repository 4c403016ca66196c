# The tests build the targets too, and run them on their seeds. Only fuzz/run links them with libFuzzer.
add_library(ozma-fuzz-targets STATIC targets.cpp main.cpp)
target_link_libraries(ozma-fuzz-targets PUBLIC ozma-config ozma-test-writers)
target_compile_options(ozma-fuzz-targets PRIVATE -O1)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    add_executable(ozma-fuzz main.cpp)
    target_link_libraries(ozma-fuzz PRIVATE ozma-fuzz-targets -fsanitize=fuzzer)
endif()
