// The layouts that were measured fastest on a device, kept in its cache.
#pragma once

#include "fft/device.hpp"
#include "fft/planner.hpp"

namespace ozma::fft {

/// For a plan that is not told the size of its batches.
inline constexpr std::size_t many_frames = std::size_t{1} << 30;

Workload workload_of(const Device& device, const Transform& transform, Sink sink, std::size_t frames);

/// Every layout that is worth timing, the default first.
std::vector<Layout> layouts_to_time(const Device& device, const Workload& work);

/// Ever smaller layouts, for a device on which none of layouts_to_time() works.
std::vector<Layout> smaller_layouts(const Device& device, const Workload& work);

/// What a plan tries, in order: the remembered layout if there is one, the default, then ever smaller ones.
std::vector<Layout> layouts_to_try(const Device& device, const Workload& work);

/// `layout` is one of layouts_to_time() or smaller_layouts(). False if the cache is off or cannot be written.
[[nodiscard]] bool remember_layout(const Device& device, const Workload& work, const Layout& layout);

} // namespace ozma::fft
