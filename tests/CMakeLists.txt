find_package(OpenCL REQUIRED)
find_package(Catch2 REQUIRED)
find_package(nlohmann_json REQUIRED)

# Preloaded into the program, to make a device give wrong results, or pass for some GPU.
add_library(ozma-faulty-driver MODULE support/faulty_driver.cpp)
add_library(ozma-imitated-gpu MODULE support/imitated_gpu.cpp)
foreach(library ozma-faulty-driver ozma-imitated-gpu)
    target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${library} PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
endforeach()

add_library(ozma-no-locks MODULE support/no_locks.cpp)
add_library(ozma-dies-at-checkpoint MODULE support/dies_at_checkpoint.cpp)

# The program with one more search: its file is included, and it has a line in the table.
set(table_file ${PROJECT_SOURCE_DIR}/pipeline/searches.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table_file})
file(READ ${table_file} table)
string(REPLACE "    };" "        glitches::search_module(),\n    };" table "${table}")
file(CONFIGURE OUTPUT searches.cpp CONTENT "#include \"tests/extending/glitches.hpp\"\n${table}" @ONLY)
add_executable(ozma-extended ${PROJECT_SOURCE_DIR}/app/main.cpp ${CMAKE_CURRENT_BINARY_DIR}/searches.cpp)
target_link_libraries(ozma-extended PRIVATE ozma-commands)

add_library(ozma-test-writers STATIC support/examples.cpp support/work_unit.cpp support/writers.cpp)
target_link_libraries(ozma-test-writers PUBLIC ozma-pipeline)
target_compile_options(ozma-test-writers PRIVATE -O1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(ozma-tests ${sources} support/files.cpp support/jobs.cpp support/program.cpp support/pulses.cpp
    support/beam.cpp support/signals.cpp support/streams.cpp support/tracks.cpp)
compile_sooner(ozma-tests support/catch.hpp)
target_link_libraries(ozma-tests PRIVATE ozma::fft ozma::search ozma-job ozma-fuzz-targets ozma-test-writers nlohmann_json::nlohmann_json)
if(Catch2_VERSION VERSION_LESS 3)
    target_sources(ozma-tests PRIVATE support/main.cpp)
    set_source_files_properties(support/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
    target_link_libraries(ozma-tests PRIVATE Catch2::Catch2)
else()
    target_link_libraries(ozma-tests PRIVATE Catch2::Catch2WithMain)
endif()
target_compile_definitions(ozma-tests PRIVATE
    OZMA_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    OZMA_PROGRAM="$<TARGET_FILE:ozma>"
    OZMA_FAULTY_DRIVER="$<TARGET_FILE:ozma-faulty-driver>"
    OZMA_IMITATED_GPU="$<TARGET_FILE:ozma-imitated-gpu>"
    OZMA_EXTENDED_PROGRAM="$<TARGET_FILE:ozma-extended>"
    OZMA_DIES_AT_CHECKPOINT="$<TARGET_FILE:ozma-dies-at-checkpoint>"
    OZMA_NO_LOCKS="$<TARGET_FILE:ozma-no-locks>")
target_compile_options(ozma-tests PRIVATE -O1) # builds faster; the arithmetic is in the libraries
add_dependencies(ozma-tests ozma ozma-extended ozma-faulty-driver ozma-imitated-gpu ozma-no-locks ozma-dies-at-checkpoint)

# A module for SoapySDR: a radio that plays a file.
if(TARGET PkgConfig::SOAPYSDR)
    add_library(ozma-test-radio MODULE support/test_radio.cpp)
    target_link_libraries(ozma-test-radio PRIVATE PkgConfig::SOAPYSDR)
    add_dependencies(ozma-tests ozma-test-radio)
    set_source_files_properties(support/streams.cpp PROPERTIES
        COMPILE_DEFINITIONS OZMA_TEST_RADIO="$<TARGET_FILE:ozma-test-radio>")
endif()

# Filling Ozma's cache would double PoCL's compiling, and drivers keep their own. The cache's tests choose a folder.
include(Catch)
set(common SKIP_REGULAR_EXPRESSION "SKIPPED:" ENVIRONMENT "OZMA_CACHE_DIR=")
catch_discover_tests(ozma-tests TEST_SPEC "~[slow]~[.]" PROPERTIES ${common} LABELS quick)
catch_discover_tests(ozma-tests TEST_SPEC "[slow]" PROPERTIES ${common} COST 10)

add_test(NAME "the examples build and run against the installed library"
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fft/installed_library.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
set_tests_properties("the examples build and run against the installed library" PROPERTIES
    ENVIRONMENT "OZMA_CACHE_DIR=${PROJECT_BINARY_DIR}/cache")

add_test(NAME "an example builds and runs against the installed search library"
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pipeline/job/installed_library.sh ${PROJECT_BINARY_DIR})

foreach(place prefix package)
    add_test(NAME "installed in a ${place}, the program runs a job with no OpenCL driver"
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/app/installed_program.sh ${place} ${PROJECT_BINARY_DIR})
    set_tests_properties("installed in a ${place}, the program runs a job with no OpenCL driver" PROPERTIES
        SKIP_REGULAR_EXPRESSION "SKIPPED:")
endforeach()

foreach(device default intel small)
    add_test(NAME "verify passes on the ${device} device"
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/app/verify_on.sh ${device} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
    set_tests_properties("verify passes on the ${device} device" PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" COST 100)
endforeach()

# Oclgrind reports races and bad accesses on standard error, where a clean run prints nothing about work-items.
find_program(OCLGRIND oclgrind)
if(OCLGRIND)
    add_test(NAME "kernels are clean under Oclgrind"
        COMMAND ${OCLGRIND} --data-races --uniform-writes --check-api --local-mem-size 229376 --max-wgsize 1024
                $<TARGET_FILE:ozma-tests> [oclgrind])
    set_tests_properties("kernels are clean under Oclgrind" PROPERTIES
        FAIL_REGULAR_EXPRESSION "Entity:|Kernel:|Oclgrind - |OCLGRIND" ENVIRONMENT "OZMA_CACHE_DIR=" COST 100)
else()
    add_test(NAME "kernels are clean under Oclgrind" COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: no oclgrind")
    set_tests_properties("kernels are clean under Oclgrind" PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
endif()

# These start real schedulers, and mostly wait for them.
add_executable(ozma-write-work-unit schedulers/write_work_unit.cpp)
target_link_libraries(ozma-write-work-unit PRIVATE ozma-test-writers)
find_package(Python3)
if(Python3_FOUND)
    add_test(NAME "a report works in Chromium"
        COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/report/browser_test.py $<TARGET_FILE:ozma>)
    set_tests_properties("a report works in Chromium" PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT 600)
    add_test(NAME "the scripts for BOINC and Slurm pass their limits on"
        COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/schedulers/scripts_test.py $<TARGET_FILE:ozma> ${PROJECT_SOURCE_DIR})
    set_tests_properties("the scripts for BOINC and Slurm pass their limits on" PROPERTIES LABELS quick)
endif()
function(add_scheduler_test name script)
    if(Python3_FOUND)
        add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/schedulers
            COMMAND ./isolated ${PROJECT_BINARY_DIR}/schedulers ${Python3_EXECUTABLE} -B ${script} $<TARGET_FILE:ozma> ${ARGN})
    else()
        add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: no Python")
    endif()
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" COST 90 TIMEOUT 600)
endfunction()
add_scheduler_test("the BOINC client suspends, quits, resumes and uploads a unit" boinc_test.py
    ${PROJECT_SOURCE_DIR} $<TARGET_FILE:ozma-write-work-unit>)
add_scheduler_test("Slurm runs an array and its merge, and then only the element that was killed" slurm_test.py)
