// A device's known-answer tests. They throw MismatchError.
#pragma once

#include "pipeline/stages/dedisperse/dedisperser.hpp"

namespace ozma::dispersed {

/// Runs the kernels for series on made-up spectra, against the host. The CPU needs no test.
void test_series_kernels(const Backend& backend);

/// Gives made-up voltages to a device that has its checks around it.
void test_filters(Dedisperser& checked, const DmPlan& plan);

} // namespace ozma::dispersed
