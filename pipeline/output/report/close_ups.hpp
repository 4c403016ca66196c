// What the mean spectrum and the waterfall show near a candidate.
#pragma once

#include "pipeline/output/report/spectra.hpp"

namespace ozma::report {

/// With the threshold as its guide.
Panel spectrum_near(const Spectra& spectra, const Candidate& candidate);
Panel waterfall_near(const Spectra& spectra, const Candidate& candidate);

/// The times of a pulse's sweep, cut from the waterfall of the whole band.
Panel sweep_in(const Panel& waterfall, bool by_frequency, const Candidate& pulse);

} // namespace ozma::report
