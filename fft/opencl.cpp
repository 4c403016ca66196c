#include "fft/opencl.hpp"

#include <algorithm>
#include <chrono>
#include <sstream>
#include <thread>

namespace ozma::fft {
namespace {

// The first words of a compiler's log, on one line.
std::string log_excerpt(const cl::Error& error) {
    constexpr std::size_t most_characters = 600;
    const auto* const failed_build = dynamic_cast<const cl::BuildError*>(&error);
    if (failed_build == nullptr || failed_build->getBuildLog().empty())
        return {};
    std::istringstream log(failed_build->getBuildLog().front().second);
    std::string excerpt;
    for (std::string word; excerpt.size() <= most_characters && log >> word;)
        excerpt += (excerpt.empty() ? "" : " ") + word;
    return excerpt.size() > most_characters ? excerpt.substr(0, most_characters) + "..." : excerpt;
}

} // namespace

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

bool has_extension(const cl::Device& device, std::string_view name) {
    return device.getInfo<CL_DEVICE_EXTENSIONS>().find(name) != std::string::npos;
}

cl::Platform platform_of(const cl::Device& device) {
    return cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()); // a handle in older bindings
}

bool is_out_of_memory(const cl::Error& error) {
    const cl_int code = error.err();
    return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
}

std::string describe(const cl::Error& error) {
    std::string text = std::string(error.what()) + " failed with OpenCL error " + std::to_string(error.err());
    if (error.err() == CL_INVALID_BUFFER_SIZE)
        return text + " (a buffer is larger than the device allows)";
    if (is_out_of_memory(error))
        return text + " (out of memory)";
    const std::string log = log_excerpt(error);
    return log.empty() ? text : text + " (the compiler says: " + log + ")";
}

} // namespace ozma::fft
