#pragma once

#include "pipeline/setiathome/prefilter.hpp"
#include "pipeline/setiathome/progress.hpp"

namespace ozma::multibeam {

/// Has a device score the pairs up to `end_pair`, and examines those that may hold a signal or the best of a kind. It
/// also examines a sample of the others, or with `verify` all, and throws MismatchError wherever the device's scores
/// are wrong.
void search_with_prefilter(fft::Device& device, const PreparedUnit& prepared, std::size_t end_pair, std::size_t threads,
                           bool verify, Progress& progress, const SearchCallbacks& callbacks = {});

} // namespace ozma::multibeam
