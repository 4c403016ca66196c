#pragma once

#include "pipeline/search/multibeam/screen.hpp"
#include "pipeline/search/multibeam/tally.hpp"
#include "pipeline/stream/observer.hpp"

namespace ozma::multibeam {

/// Has a device score every pair, and examines those that may hold a signal or the best of a kind. It also examines a
/// sample of the others, or with `verify` all, and throws MismatchError wherever the device's scores are wrong.
Tally search_screened(fft::Device& device, const Subject& subject, std::size_t threads, bool verify,
                      const Observer& observer, StageTimes& times);

} // namespace ozma::multibeam
