// Turns a fold's fit in one series into a source at its best DM.
#pragma once

#include "pipeline/stages/fold/sources.hpp"
#include "pipeline/stages/fold/train_fit.hpp"

namespace ozma::dispersed {

struct SourceFit {
    Periodic source;
    bool has_bright_pulses = false;
};

/// A train that is in bins of the folded octave, as a source at its trial's DM.
Periodic periodic_of(const DmPlan& plan, double gamma_shape, std::size_t trial, const PulseTrain& train);

/// Climbs from the fit in one trial's series to the best DM. Only FoldedSeries::read is used.
SourceFit fit_source(const DmPlan& plan, const DedispersionTables& tables, const FoldedSeries& series,
                     std::size_t trial, TrainFit fit, std::size_t threads);

} // namespace ozma::dispersed
