#pragma once

#include "pipeline/output/report/table.hpp"
#include "pipeline/result/picture.hpp"

namespace ozma::report {

/// DM against time, with a mark for each listed single pulse. It is empty if there are none. A mark links to the
/// pulse's picture if its row is among the `pictured`, and otherwise to its row in the table. The axis spans the
/// searched `dm` and the pulses that are not flagged. Interference may be fitted at any DM, and is then shown at an
/// edge.
std::string pulse_overview_html(const Listing& listing, std::span<const std::size_t> pictured, const Scale& times,
                                Interval dm);

} // namespace ozma::report
