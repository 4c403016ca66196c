find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ozma ${sources})
precompile(ozma <fmt/core.h>)
target_link_libraries(ozma PRIVATE ozma-config ozma-warnings CLI11::CLI11 nlohmann_json::nlohmann_json)
