#pragma once

#include "pipeline/stages/dedisperse/dedisperser.hpp"

namespace ozma::dispersed {

/// A known-answer test: runs the series kernels on made-up spectra, and throws MismatchError unless the host agrees. It
/// does nothing without a device.
void test_series_kernels(const Backend& backend);

/// A known-answer test of the coherent filters, on made-up voltages. `checked` must come from with_checks().
void test_filters(Dedisperser& checked, const DmPlan& plan);

} // namespace ozma::dispersed
