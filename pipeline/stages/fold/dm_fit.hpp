// A periodic source's DM, between the trials.
//
// A trial's series adds the channels with delays that differ from the source's, and so smears its pulses. A Gaussian
// template's sum tells the variance of that smear, which is a parabola in DM with its least value at the source's. The
// delays are the ones that the dedispersion tree really used: its rounding moves a trial's DM by far more than a bright
// source's error.
#pragma once

#include "pipeline/stages/dedisperse/tables.hpp"

namespace ozma::dispersed {

/// A trial smears a pulse by the variance sweep_variance() (DM - dm)^2 + rounding, in samples^2.
struct TrialSmear {
    double dm = 0;
    double rounding = 0;
};

/// The variance of the delays across the band at DM 1, in samples^2.
double sweep_variance(const Band& band);

TrialSmear smear_of(const DmPlan& plan, const DedispersionTables& tables, OctaveTrial place);

struct TrialSum {
    TrialSmear smear;
    double sum = 0; ///< the template's
};

struct DmPeak {
    double dm = 0;
    double sharpness = 0; ///< over that of a source that is equally bright across the band
};

/// `deviation` is that of the pulse convolved with the template, in samples. Empty if the sums show no peak.
std::optional<DmPeak> peak_of(std::span<const TrialSum> sums, const Band& band, double deviation, double period);

} // namespace ozma::dispersed
