// Tells a bright source's own pulses from stray bursts, which may be far stronger. Its own bunch together in phase.
//
// At some DM, a stray burst falls among them by chance, and would draw the fit there. So a pulse that is far brighter
// than its bunch has no part in the fit. It counts as a giant pulse if it matches the bunch and the DM that was fitted.
#pragma once

#include "pipeline/stages/fold/profile.hpp"
#include "pipeline/stream/selection.hpp"

namespace ozma::dispersed {

/// Scales every burst down to one S/N, so that a fold favours the period at which most recur, not the strongest few.
void even_out_bursts(std::span<float> series, double longest_period);

/// Cuts out the strong bursts that do not recur at this period, and the giant pulses. Returns their stretches.
std::vector<IndexRange> cut_stray_bursts(std::span<float> series, double period);

/// A series of the giant pulses alone. `beside` has the series at DMs that smear the train's pulses over twice their
/// width.
std::vector<float> giant_pulses(std::span<const float> series, std::span<const std::vector<float>> beside,
                                const PulseTrain& train);

} // namespace ozma::dispersed
