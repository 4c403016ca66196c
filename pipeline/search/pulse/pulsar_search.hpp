#pragma once

#include "pipeline/search/module.hpp"

namespace ozma::pulse {

/// The pulsar search is the pulse search's dedispersion, followed by fast folding and the Fourier search.
SearchModule pulsar_module();

} // namespace ozma::pulse
