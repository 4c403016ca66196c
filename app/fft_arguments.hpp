// The arguments that bench, tune and kernels share.
#pragma once

#include "app/command.hpp"
#include "fft/transform.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {

struct FftRequest {
    JobSettings job; ///< for the device
    std::size_t size = default_fft_size;
    std::size_t rows = 1;
    std::optional<std::size_t> batch;

    [[nodiscard]] const DeviceChoice& device() const { return job.search.execution.device; }
    /// Throws InputError for a shape that is not supported.
    [[nodiscard]] fft::Transform transform(const fft::SampleFormat& format = fft::cf32) const;
    /// The batch, or a large one. Throws InputError if the device has no room for it.
    [[nodiscard]] std::size_t frames_on(const fft::Device& device) const;
    /// Such as "32768 points" or "64 rows of 128 points".
    [[nodiscard]] std::string shape() const;
};

/// --fft-size, --rows, --batch, and the job options of those roles.
std::vector<Argument> fft_arguments(const std::shared_ptr<FftRequest>& request, const std::string& batch_help,
                                    Roles roles = {Role::device, Role::driver});

} // namespace ozma
