// Stands between the program and OpenCL. After $OZMA_GOOD_LAUNCHES kernel launches, it reports success for the rest
// without running them, as a broken driver might.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): shorter than OpenCL's
extern "C" cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                         const size_t* offset, const size_t* global, const size_t* local, cl_uint waits,
                                         const cl_event* wait_list, cl_event* event) {
    static const auto launch =
        reinterpret_cast<decltype(&clEnqueueNDRangeKernel)>(dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel"));
    static const char* const setting = std::getenv("OZMA_GOOD_LAUNCHES");
    static std::atomic<long> good_launches = setting == nullptr ? 0 : std::strtol(setting, nullptr, 10);
    if (good_launches-- <= 0)
        return clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
    return launch(queue, kernel, dimensions, offset, global, local, waits, wait_list, event);
}
