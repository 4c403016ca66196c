// Pictures of MultiBeam's signals, each from the spectra of its own chirp rate and FFT length.
#pragma once

#include "pipeline/pictures/context.hpp"
#include "pipeline/setiathome/progress.hpp"
#include "pipeline/setiathome/samples.hpp"

namespace ozma::pictures {

/// The reported signal that a candidate stands for, or null if it is another search's.
const multibeam::Signal* signal_of(const Candidate& candidate, const multibeam::Outcome& outcome);

class UnitPictures {
public:
    explicit UnitPictures(const Recording& recording);

    /// Threads may call it at once.
    [[nodiscard]] Picture picture(const multibeam::Signal& signal) const;
    [[nodiscard]] std::uint64_t thread_bytes() const { return 16 * unit_.samples; }

private:
    multibeam::Unit unit_;
    multibeam::Samples samples_;
};

} // namespace ozma::pictures
