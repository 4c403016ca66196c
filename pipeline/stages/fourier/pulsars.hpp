// From the Fourier search's crossings to sources. The best crossing is fitted. The crossings that fade without its
// harmonics are dropped, and the next best follows.
//
// That loses whatever lies among a bright source's sidelobes. So such a source is then subtracted from the series, and
// the frequencies that it reaches are searched and sifted again.
#pragma once

#include "pipeline/stages/fold/sources.hpp"
#include "pipeline/stages/fourier/fourier_search.hpp"

namespace ozma::dispersed {

/// Gives the sources that fast folding finds. If its argument is not empty, that takes other sources out of a series
/// first.
using FoldedSources = std::function<std::vector<Periodic>(const std::function<void(std::span<float>)>& subtract)>;

/// One entry for each source, including those of fast folding. The search must hold all trials' series.
std::vector<Periodic> refined_pulsars(const DedispersionTables& tables, const FourierSearch& search,
                                      const std::vector<FourierCrossing>& crossings,
                                      const FoldedSources& folded_sources);

/// What can be told without the series. `gamma_shape` is that of one sample of them.
std::vector<Periodic> unrefined_pulsars(const FourierTrials& trials, double gamma_shape,
                                        std::vector<FourierCrossing> crossings, std::span<const Periodic> folded);

} // namespace ozma::dispersed
