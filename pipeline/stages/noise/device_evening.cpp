#include "pipeline/stages/noise/device_evening.hpp"

#include "kernels/sources.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stream/part.hpp"

namespace ozma {
namespace {

constexpr std::size_t evening_ramp_items = 32;
constexpr std::size_t edge_margin = 8; // the reach of fill_edges() beyond a ramp

cl::Program evening_program(fft::Device& device) {
    fft::Definitions define;
    define.add("RAMP_ITEMS", evening_ramp_items);
    return device.build(kernel_program(device, define, {kernels::block_level, kernels::evening}));
}

// Rounding may decide whether an edge is taken for a step, so the values of a few blocks may differ.
void compare_evened(std::span<const float> found, std::span<const float> expected, const PowerRule& rule) {
    std::size_t differing = 0;
    for (std::size_t k = 0; k < found.size(); ++k)
        if (!(std::abs(found[k] - expected[k]) <= (1e-5F + 1e-3F * rule.scatter) * expected[k] + 1e-37F) &&
            ++differing > 4 * rule.blocks.size + found.size() / 100)
            throw_mismatch("an evened value", found[k], expected[k]);
}

} // namespace

DeviceEvening::DeviceEvening(fft::Device& device, const fft::Queue& queue)
    : queue_(queue), program_(evening_program(device)) {}

void DeviceEvening::list_stretches(const Evening& evening) {
    stretches_.clear();
    nodes_ = 0;
    std::vector<float> factors;
    for (const auto& [frame, bins, weights] : evening.stretches) {
        if (stretches_.empty() || stretches_.back().frame != frame)
            std::ranges::transform(weights, std::back_inserter(factors), [](float own) { return std::sqrt(own); });
        const std::size_t blocks = evening.rule.blocks.count(bins.size());
        stretches_.push_back({frame, as_uint(bins.first), as_uint(bins.size()), as_uint(blocks), as_uint(nodes_),
                              as_uint(factors.size() - weights.size())});
        nodes_ += blocks + 2;
    }
    listed_.send(queue_, stretches_);
    factors_.send(queue_, std::move(factors));
}

// Leaves the nodes in `levels_`.
std::vector<DeviceEvening::Edges> DeviceEvening::trace_levels(const Evening& evening, const cl::Buffer& spectra) {
    const PowerRule& rule = evening.rule;
    fft::set_arguments(measure_stretches_, 0, spectra, as_uint(evening.bins), listed_.on_device(),
                       as_uint(stretches_.size()), rule.first_guess, rule.kept_below, rule.lost_above, rule.kept_to_all,
                       rule.error, values_.with_room(queue_, nodes_));
    launch_along(queue_, measure_stretches_, nodes_);
    fft::sleep_until_done(queue_);
    levels_.resize(nodes_);
    read_back(queue_, values_.on_device(), 0, std::span(levels_));

    std::vector<Edges> all;
    for (std::size_t index = 0; index < stretches_.size(); ++index) {
        const Stretch& own = stretches_[index];
        const std::vector<float> nodes = level_nodes(std::span(levels_).subspan(own.first_node, own.blocks), rule);
        std::ranges::copy(nodes, &levels_[own.first_node]);
        Edges edges{index, ramps_on_edges(nodes, rule)};
        for (const std::size_t ramp : edges.ramps) {
            const std::size_t first = rule.blocks.ramp_first(ramp, own.size);
            edges.needed.push_back(
                {first - std::min(first, edge_margin),
                 std::min<std::size_t>(rule.blocks.ramp_first(ramp + 1, own.size) + edge_margin, own.size)});
        }
        edges.needed = joined(std::move(edges.needed));
        if (!edges.ramps.empty())
            all.push_back(std::move(edges));
    }
    return all;
}

// Appends the level on the edges to `levels_`, and tells the device where it is.
void DeviceEvening::fill_in_edges(const Evening& evening, const cl::Buffer& spectra, std::span<const Edges> all) {
    std::vector<cl_uint4> pieces;
    std::size_t size = 0;
    for (const Edges& edges : all)
        for (const Stretch& own = stretches_[edges.stretch]; const IndexRange needed : edges.needed) {
            pieces.push_back(
                {{own.frame, as_uint(own.first_bin + needed.first), as_uint(needed.size()), as_uint(size)}});
            size += needed.size();
        }
    fft::set_arguments(gather_edges_, 0, spectra, as_uint(evening.bins), pieces_.send(queue_, pieces),
                       as_uint(pieces.size()), values_.with_room(queue_, size));
    launch_along(queue_, gather_edges_, pieces.size() * evening_ramp_items);
    std::vector<float> gathered(size);
    read_back(queue_, values_.on_device(), 0, std::span(gathered));

    std::vector<cl_uint> places(nodes_);
    std::vector<float> powers(evening.bins);
    std::vector<float> level(evening.bins);
    std::span<const float> rest = gathered;
    for (const Edges& edges : all) {
        const Stretch& own = stretches_[edges.stretch];
        for (const IndexRange needed : edges.needed) {
            std::ranges::copy(rest.first(needed.size()), &powers[needed.first]);
            rest = rest.subspan(needed.size());
        }
        fill_edges(std::span(powers).first(own.size), std::span(levels_).subspan(own.first_node, own.blocks + 2),
                   evening.rule, edges.ramps, std::span(level).first(own.size));
        for (const std::size_t ramp : edges.ramps) {
            places[own.first_node + ramp] = as_uint(levels_.size());
            levels_.insert(levels_.end(), level.data() + evening.rule.blocks.ramp_first(ramp, own.size),
                           level.data() + evening.rule.blocks.ramp_first(ramp + 1, own.size));
        }
    }
    edges_.send(queue_, std::move(places));
}

void DeviceEvening::run(const Evening& evening, const cl::Buffer& spectra, IndexRange checked) {
    const auto values_of = [&](const Evening::Stretch& own) {
        std::vector<float> values(own.bins.size());
        read_back(queue_, spectra, own.frame * evening.bins + own.bins.first, std::span(values));
        return values;
    };
    const auto repeated = std::span(evening.stretches).subspan(checked.first, checked.size());
    std::vector<std::vector<float>> before;
    std::ranges::transform(repeated, std::back_inserter(before), values_of);

    list_stretches(evening);
    const std::vector<Edges> edges = trace_levels(evening, spectra);
    if (!edges.empty())
        fill_in_edges(evening, spectra, edges);
    queue_.upload(values_.with_room(queue_, levels_.size()), 0, std::span(levels_).size_bytes(), levels_.data(), true);
    fft::set_arguments(even_stretches_, 0, spectra, as_uint(evening.bins), listed_.on_device(),
                       as_uint(stretches_.size()), values_.on_device(),
                       edges.empty() ? cl::Buffer() : edges_.on_device(), factors_.on_device(),
                       as_uint(evening.stretches.front().weights.size()));
    launch_along(queue_, even_stretches_, nodes_ * evening_ramp_items);
    fft::sleep_until_done(queue_);

    for (std::size_t i = 0; i < repeated.size(); ++i) {
        const Timed timed("checks");
        even_stretch(evening, repeated[i], before[i]);
        compare_evened(values_of(repeated[i]), before[i], evening.rule);
    }
}

} // namespace ozma
