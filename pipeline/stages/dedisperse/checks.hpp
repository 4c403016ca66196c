#pragma once

#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma::dispersed {

/// Wraps a device's dedisperser so that the host repeats its work. With sampled checks, that is the first call of each
/// kind, a sample of the rest, and the calls that find the strongest pulses. A call throws MismatchError if they
/// differ.
std::unique_ptr<Dedisperser> with_checks(std::unique_ptr<Dedisperser> device, const DmPlan& plan,
                                         const DedispersionTables& tables, Checks checks, std::size_t threads);

/// A known-answer test: runs the series kernels on made-up spectra, and throws MismatchError unless the host agrees. It
/// does nothing without a device.
void test_series_kernels(const Backend& backend);

/// A known-answer test of the coherent filters, on made-up voltages. `checked` must come from with_checks().
void test_filters(Dedisperser& checked, const DmPlan& plan, const Backend& backend);

/// A chunk of random voltages, weighted to the power 1, for tests and timing. Its levels claim this gamma shape.
Chunk made_up_voltages(const DmPlan& plan, const Backend& backend, std::size_t frames, float gamma_shape);

} // namespace ozma::dispersed
