#include "fft/tuning.hpp"

#include <algorithm>

namespace ozma::fft {
namespace {

// OpenCL does not tell a memory's speed. But a card with more than this has stacks of HBM that give 4 TB/s or more.
constexpr std::size_t fast_memory_bytes = std::size_t{100} << 30;

std::string key_of(const Device& device, const Workload& work) {
    const Limits limits = device.limits();
    std::string key = "tuned layout 1\n" + device.identity();
    for (const std::size_t number : std::initializer_list<std::size_t>{
             limits.local_bytes, limits.group_items, limits.ordered_groups, limits.ptx, work.size, work.rows,
             static_cast<std::size_t>(work.sink), work.signs, work.few})
        key += ' ' + std::to_string(number);
    return work.real ? key + " real" : key;
}

// An entry is a layout's description, so that only a layout that the planner offers can come out of the cache.
DiskCache::Binary entry_of(const Layout& layout) {
    const std::string text = describe_fully(layout);
    return {text.begin(), text.end()};
}

} // namespace

Workload workload_of(const Device& device, const Transform& transform, Sink sink, std::size_t frames) {
    const std::size_t points_to_fill = device.compute_units() * points_per_compute_unit;
    return {.size = transform.core_points() / transform.rows,
            .rows = transform.rows,
            .sink = sink,
            .signs = has_packed_signs(transform),
            .few = frames <= points_to_fill / (transform.core_points() * transform.streams),
            .dear_samples = transform.is_chirped() || !transform.window.empty() || transform.format.bits < 8 ||
                            transform.real_output,
            .fast_memory = device.has_own_memory() && device.memory_bytes() > fast_memory_bytes,
            .real = transform.has_real_input()};
}

std::vector<Layout> layouts_to_time(const Device& device, const Workload& work) {
    std::vector<Layout> layouts = candidate_layouts(work, device.limits());
    const Layout portable = choose_layout(work, device.reported_limits());
    if (std::ranges::find(layouts, portable) == layouts.end())
        layouts.push_back(portable);
    return layouts;
}

std::vector<Layout> smaller_layouts(const Device& device, const Workload& work) {
    std::vector<Layout> layouts = fallback_layouts(work, device.limits(), device.reported_limits());
    for (const Layout& timed : layouts_to_time(device, work))
        std::erase(layouts, timed);
    return layouts;
}

std::vector<Layout> layouts_to_try(const Device& device, const Workload& work) {
    std::vector<Layout> layouts = fallback_layouts(work, device.limits(), device.reported_limits());
    if (const auto entry = device.cache().load(key_of(device, work)))
        for (const std::vector<Layout>& offered : {layouts_to_time(device, work), smaller_layouts(device, work)})
            for (const Layout& layout : offered)
                if (entry_of(layout) == *entry)
                    layouts.insert(layouts.begin(), layout);
    return layouts;
}

bool remember_layout(const Device& device, const Workload& work, const Layout& layout) {
    return device.cache().store(key_of(device, work), entry_of(layout));
}

} // namespace ozma::fft
