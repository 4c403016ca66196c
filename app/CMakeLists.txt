find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# As a library, it compiles while the pipeline does.
file(GLOB sources CONFIGURE_DEPENDS *.cpp cli/*.cpp verify/*.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
add_library(ozma-commands STATIC ${sources} boinc/task.cpp)
target_compile_options(ozma-commands PUBLIC $<$<CONFIG:Release>:-O1>) # builds faster; the arithmetic is in the pipeline
target_link_libraries(ozma-commands PUBLIC ozma-job ozma-warnings PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

if(OZMA_BOINC)
    find_path(BOINC_HEADERS boinc/boinc_api.h)
    find_library(BOINC_API boinc_api)
    find_library(BOINC_OPENCL boinc_opencl)
    find_library(BOINC_BASE boinc)
endif()
if(OZMA_BOINC AND BOINC_HEADERS AND BOINC_API AND BOINC_OPENCL AND BOINC_BASE)
    target_sources(ozma-commands PRIVATE boinc/client.cpp)
    target_include_directories(ozma-commands SYSTEM PRIVATE ${BOINC_HEADERS})
    target_link_libraries(ozma-commands PRIVATE ${BOINC_OPENCL} ${BOINC_API} ${BOINC_BASE})
else()
    target_sources(ozma-commands PRIVATE boinc/absent.cpp)
endif()
compile_sooner(ozma-commands <fmt/core.h>)

add_executable(ozma main.cpp)
target_link_libraries(ozma PRIVATE ozma-commands)
# Libraries that were found outside the system's folders, as on a cluster, are found there again once it is installed.
set_target_properties(ozma PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ozma)

# install_generated(WHAT FILE FOLDER): installs what 'ozma generate WHAT' prints.
function(install_generated what file folder)
    if(NOT CMAKE_CROSSCOMPILING)
        add_custom_command(TARGET ozma POST_BUILD COMMAND ozma generate ${what} > generated/${file} VERBATIM)
        install(FILES ${CMAKE_CURRENT_BINARY_DIR}/generated/${file} DESTINATION ${folder})
    endif()
endfunction()
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/generated)
install_generated(man ozma.1 ${CMAKE_INSTALL_MANDIR}/man1)
install_generated(bash ozma ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install_generated(zsh _ozma ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install_generated(fish ozma.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
