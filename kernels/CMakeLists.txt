# Embeds each NAME.cl as the string ozma::kernels::NAME in the generated header kernels/sources.hpp.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

set(definitions "")
foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    file(READ ${source} text)
    string(APPEND definitions "inline constexpr std::string_view ${name} = R\"cl(#line 1 \"${name}.cl\"\n${text})cl\";\n")
endforeach()
configure_file(sources.hpp.in ${PROJECT_BINARY_DIR}/generated/kernels/sources.hpp @ONLY)

add_library(ozma-kernels INTERFACE)
target_include_directories(ozma-kernels SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
