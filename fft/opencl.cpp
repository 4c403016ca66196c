#include "fft/opencl.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace ozma::fft {

cl::Event mark(const cl::CommandQueue& queue) {
    cl::Event done;
    queue.enqueueMarkerWithWaitList(nullptr, &done);
    queue.flush();
    return done;
}

void sleep_until(const cl::Event& done) {
    using namespace std::chrono_literals;
    using Clock = std::chrono::steady_clock;

    const auto start = Clock::now();
    for (;;) {
        const cl_int status = done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
        if (status == CL_COMPLETE)
            break;
        if (status < 0)
            throw cl::Error(status, "a queued command");
        // Oversleeps by an eighth at most, so short waits stay short and long ones cost few wake-ups.
        std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - start) / 8, 50us, 2ms));
    }
    done.wait(); // returns at once; the specification makes results visible only after a wait
}

bool is_out_of_memory(const cl::Error& error) {
    const cl_int code = error.err();
    return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
}

std::string describe(const cl::Error& error) {
    std::string text = std::string(error.what()) + " failed with OpenCL error " + std::to_string(error.err());
    return is_out_of_memory(error) ? text + " (out of memory)" : text;
}

} // namespace ozma::fft
