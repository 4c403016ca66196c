// ozma/fft.h with destructors and exceptions, for C++14 and later. That header states the conventions.
#pragma once

#include <ozma/fft.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace ozma {

class FftError : public std::runtime_error {
public:
    explicit FftError(ozma_fft_status status) : std::runtime_error(ozma_fft_last_error()), status_(status) {}
    ozma_fft_status status() const noexcept { return status_; }

private:
    ozma_fft_status status_;
};

/// Initialise it with {} for the defaults.
using FftDescription = ozma_fft_description;

/// One buffer, or with OZMA_FFT_SPLIT two.
struct FftBuffers : ozma_fft_buffers {
    FftBuffers(cl_mem buffer, cl_mem imaginary_parts = nullptr) : ozma_fft_buffers{buffer, imaginary_parts} {}
};

struct ReleaseEvent {
    void operator()(cl_event event) const noexcept { clReleaseEvent(event); }
};

/// Owns an event; get() gives the cl_event.
using FftEvent = std::unique_ptr<std::remove_pointer_t<cl_event>, ReleaseEvent>;

/// Everything here throws FftError.
class FftPlan {
public:
    FftPlan(cl_context context, cl_device_id device, const FftDescription& description) {
        ozma_fft_plan* plan = nullptr;
        check(ozma_fft_create(context, device, &description, &plan));
        plan_.reset(plan);
    }

    FftEvent forward(cl_command_queue queue, FftBuffers input, FftBuffers output,
                     const std::vector<cl_event>& waits = {}) {
        return with_event(queue, OZMA_FFT_FORWARD, input, output, waits);
    }

    FftEvent inverse(cl_command_queue queue, FftBuffers input, FftBuffers output,
                     const std::vector<cl_event>& waits = {}) {
        return with_event(queue, OZMA_FFT_INVERSE, input, output, waits);
    }

    /// Without an event, which saves the host a little time.
    void enqueue(cl_command_queue queue, ozma_fft_direction direction, FftBuffers input, FftBuffers output) {
        check(ozma_fft_enqueue(plan_.get(), queue, direction, input, output, 0, nullptr, nullptr));
    }

    std::string layout() const { return ozma_fft_layout(plan_.get()); }

private:
    struct Destroy {
        void operator()(ozma_fft_plan* plan) const noexcept { ozma_fft_destroy(plan); }
    };

    static void check(ozma_fft_status status) {
        if (status != OZMA_FFT_OK)
            throw FftError(status);
    }

    FftEvent with_event(cl_command_queue queue, ozma_fft_direction direction, ozma_fft_buffers input,
                        ozma_fft_buffers output, const std::vector<cl_event>& waits) {
        cl_event done = nullptr;
        check(ozma_fft_enqueue(plan_.get(), queue, direction, input, output, static_cast<cl_uint>(waits.size()),
                               waits.data(), &done));
        return FftEvent(done);
    }

    std::unique_ptr<ozma_fft_plan, Destroy> plan_;
};

} // namespace ozma
