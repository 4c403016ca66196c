// Stands between the program and OpenCL, and misbehaves as drivers do:
//   OZMA_GOOD_LAUNCHES=N      after N launches, reports success for the rest without running them
//   OZMA_SKIPPED_GROUP=N      does so for launches with N work-items in a group
//   OZMA_SKIPPED_KERNEL=NAME  does so for kernels of that name
//   OZMA_LARGEST_GROUP=N      refuses launches with more than N
//   OZMA_BAD_SOURCE=TEXT      fails to compile a source that holds TEXT
#include "tests/support/preloaded.hpp"

#include <atomic>
#include <climits>
#include <cstdlib>

using namespace ozma::test;

namespace {

long setting(const char* name, long otherwise) {
    const char* const text = std::getenv(name);
    return text == nullptr ? otherwise : std::strtol(text, nullptr, 10);
}

bool is_skipped(cl_kernel kernel) {
    const char* const skipped = std::getenv("OZMA_SKIPPED_KERNEL");
    return skipped != nullptr && skipped == name_of(kernel);
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): shorter than OpenCL's

extern "C" cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                         const size_t* offset, const size_t* global, const size_t* local, cl_uint waits,
                                         const cl_event* wait_list, cl_event* event) {
    static std::atomic<long> good_launches = setting("OZMA_GOOD_LAUNCHES", LONG_MAX);
    const long group = local == nullptr ? 0 : static_cast<long>(*local);
    if (group > setting("OZMA_LARGEST_GROUP", LONG_MAX))
        return CL_OUT_OF_RESOURCES;
    if (good_launches-- <= 0 || group == setting("OZMA_SKIPPED_GROUP", -1) || is_skipped(kernel))
        return clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
    return next_function(clEnqueueNDRangeKernel, __func__)(queue, kernel, dimensions, offset, global, local, waits,
                                                           wait_list, event);
}

extern "C" cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                                const size_t* lengths, cl_int* status) {
    const char* const bad = std::getenv("OZMA_BAD_SOURCE");
    const char* broken = "#error made to fail";
    if (bad != nullptr && std::string(texts[0]).find(bad) != std::string::npos)
        return next_function(clCreateProgramWithSource, __func__)(context, 1, &broken, nullptr, status);
    return next_function(clCreateProgramWithSource, __func__)(context, count, texts, lengths, status);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
