#pragma once

#include "pipeline/core/error.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma {

enum class Checks : std::uint8_t {
    /// In every request, or in fewer for very long transforms, one frame is recomputed with FFTW. So is all of the
    /// first batch and of every 256th after it.
    sampled,
    /// Every request is recomputed with double-precision FFTW.
    all,
};

/// A backend whose engines throw MismatchError rather than return a result that FFTW contradicts.
std::unique_ptr<Backend> with_checks(std::shared_ptr<Backend> backend, Checks checks);

/// Runs `test`, and says in any MismatchError from it that the samples were made up.
template <typename Test>
void as_known_answer_test(Test test) try {
    test();
} catch (const MismatchError& error) {
    throw MismatchError(std::string("in the known-answer test, ") + error.what());
}

/// Runs the kernels that `job_spec` needs on made-up samples. Throws MismatchError unless they give FFTW's answer.
void run_known_answer_test(Backend& backend, const SpectraSpec& job_spec);

} // namespace ozma
