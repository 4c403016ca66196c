// Chooses the layout for a workload, within a device's limits.
#pragma once

#include "fft/layout.hpp"
#include "fft/transform.hpp"

namespace ozma::fft {

/// All that the choice of a layout depends on, apart from the device's limits.
struct Workload {
    std::size_t size = 0;
    std::size_t rows = 1;
    Sink sink = Sink::store;
    bool signs = false;        ///< the samples suit kernels/load_signs.cl
    bool few = false;          ///< a batch is too small to fill the device
    bool in_place = false;     ///< the output is the input
    bool dear_samples = false; ///< a window, a chirp or unpacking makes them too dear to load more than once
    bool fast_memory = false;  ///< the device's memory is nearly as fast as its cache
    bool real = false;         ///< the points are pairs of real samples, whose bins the last pass untangles

    [[nodiscard]] std::size_t points() const { return size * rows; }
};

/// Whether kernels/load_signs.cl can read the samples.
bool has_packed_signs(const Transform& transform);

/// The layout expected to be fastest within `limits`. One exists for any limits, but real samples need two work-items
/// and a point of local memory for each.
Layout choose_layout(const Workload& work, Limits limits);

/// choose_layout(), then those near enough to it to be faster on some device.
std::vector<Layout> candidate_layouts(const Workload& work, Limits limits);

/// choose_layout() for `limits`, for `reported`, and then for ever smaller limits down to one work-item.
std::vector<Layout> fallback_layouts(const Workload& work, Limits limits, Limits reported);

} // namespace ozma::fft
