#pragma once

#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma::dispersed {

/// Has the host repeat a device's work: all of it, or the first and then a sample of each kind, and whatever finds the
/// strongest pulses. Its calls throw MismatchError.
std::unique_ptr<Dedisperser> with_checks(std::unique_ptr<Dedisperser> device, const DmPlan& plan,
                                         const DedispersionTables& tables, Checks checks, std::size_t threads);

} // namespace ozma::dispersed
