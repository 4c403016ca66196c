#include "pipeline/search/pulse/pictures/fold_cube.hpp"

#include <bit>

namespace ozma::pictures {
namespace {

// A power of two can be added up in equal groups, for a source that is too faint to show in each row.
std::size_t groupable(std::size_t count, std::size_t most) {
    constexpr std::size_t never_grouped = 8;
    return count <= never_grouped ? count : std::bit_floor(std::min(count, most));
}

} // namespace

FoldGrid::FoldGrid(const PulseRun& pulse_run, const Candidate& periodic)
    : dm(periodic.dm.value_or(0)), period_s(periodic.period_s.value()),
      middle_s(pulse_run.run.start_s + pulse_run.duration_s() / 2),
      width_turns(periodic.width_s.value_or(period_s / 16) / period_s) {
    constexpr std::size_t max_parts = 64;
    constexpr std::size_t max_strips = 32;
    constexpr std::size_t min_bins = 24;

    // Four bins span a pulse, but none is under a sample, unless that would leave too few to rotate a profile by.
    const double period_samples = period_s / pulse_run.band.sample_s;
    const double wanted = std::clamp(period_samples + 1e-6, 1.0, std::clamp(4 / width_turns, 64.0, 256.0));
    image_bins = wanted >= 2 * min_bins && wanted * width_turns >= 3 ? 2 : 1;
    const std::size_t image_columns = static_cast<std::size_t>(wanted) / image_bins;
    sample_bins = fft::divide_up(min_bins, image_columns) | 1;
    const std::size_t bins = image_columns * image_bins * sample_bins;
    const double centre = (to_double(bins / image_bins / 2) + 0.5) * to_double(image_bins); // of a pulse, in bins
    phase = {"Phase", "turns", -centre / to_double(bins), 1 / to_double(bins), bins};
    const double reach = std::min(width_turns + to_double(sample_bins) * phase.step / 2, 1.0 / 3);
    on_pulse = {phase.nearest_cell(-reach), phase.nearest_cell(reach) + 1};

    const double rate = to_double(bins) / period_s;
    rates_ = {rate, -rate * periodic.accel_m_s2.value_or(0) / (2 * light_m_s),
              -rate * periodic.jerk_m_s3.value_or(0) / (6 * light_m_s)};
    middle_place_ = centre - place_at(periodic.time_s);
    middle_place_ -= std::floor(place_at(pulse_run.run.start_s) / to_double(bins)) * to_double(bins);
    turns = whole_up(std::max(place_at(pulse_run.run.start_s + pulse_run.duration_s()) / to_double(bins), 1.0));

    const double first_s = pulse_run.run.start_s - place_at(pulse_run.run.start_s) / rate;
    const std::size_t count = groupable(turns, max_parts);
    parts = {"Time", "s", first_s, to_double(turns) * period_s / to_double(count), count};
    channel_parts = pulse_run.channel_parts(period_samples / to_double(image_columns), max_strips);
    strips = pulse_run.strips(groupable(pulse_run.band.channels.size() * channel_parts, max_strips));
    for (std::size_t strip = 0; strip < strips.cells; ++strip)
        strip_delays.push_back(std::llround(rate * pulse_run.delay_from_top_s(dm, strips.middle(strip))));
}

Canvas FoldCube::by_time() const {
    Canvas sum(grid.phase, grid.parts);
    for (const Canvas& strip : strips)
        add_to(sum.cells, strip.cells);
    return sum;
}

Canvas FoldCube::by_frequency() const {
    Canvas sum(grid.phase, grid.strips);
    for (std::size_t strip = 0; strip < strips.size(); ++strip)
        std::ranges::copy(strips[strip].with_rows(1).cells, sum.row(strip).begin());
    return sum;
}

} // namespace ozma::pictures
