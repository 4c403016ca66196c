// From the Fourier search's crossings to sources. The best crossing is fitted, at its fundamental and its best DM. The
// crossings that fade without its harmonics are dropped, and the next best follows.
#pragma once

#include "pipeline/stages/fold/sources.hpp"
#include "pipeline/stages/fourier/fourier_search.hpp"

namespace ozma::dispersed {

/// One entry for each source, including those that fast folding has found. The search must hold all trials' series.
std::vector<Periodic> refined_pulsars(const DmPlan& plan, const DedispersionTables& tables, const FourierSearch& search,
                                      std::vector<FourierCrossing> crossings, std::vector<Periodic> folded,
                                      std::size_t threads);

/// What can be told without the series. `gamma_shape` is that of one sample of them.
std::vector<Periodic> unrefined_pulsars(const DmPlan& plan, double gamma_shape, std::vector<FourierCrossing> crossings,
                                        std::vector<Periodic> folded);

} // namespace ozma::dispersed
