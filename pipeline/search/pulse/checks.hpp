#pragma once

#include "pipeline/backend/checked_backend.hpp"
#include "pipeline/search/pulse/dedisperser.hpp"

namespace ozma::pulse {

/// Has the host repeat a device's work: all of it, or the first and then a sample of each kind, and whatever finds the
/// strongest pulses. Its calls throw MismatchError.
std::unique_ptr<Dedisperser> with_checks(std::unique_ptr<Dedisperser> device, const Plan& plan, const Forest& forest,
                                         Checks checks, std::size_t threads);

} // namespace ozma::pulse
