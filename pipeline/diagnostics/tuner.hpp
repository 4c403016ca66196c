// Finds the fastest layout that gives right results on a device.
#pragma once

#include "pipeline/diagnostics/speed.hpp"

namespace ozma {

struct Trial {
    fft::Layout layout;
    Speed speed{};
    std::string fault{}; ///< why it is rejected; empty if it is not
};

/// Times and checks every candidate layout for this work, telling `report` of each. Has the device remember the
/// winner, and returns it; if every layout is rejected, returns nothing and changes nothing.
std::optional<Trial> tune(fft::Device& device, const fft::Transform& transform, fft::Sink sink, std::size_t frames,
                          const std::function<void(const Trial&)>& report);

} // namespace ozma
