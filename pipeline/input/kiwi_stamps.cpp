#include "pipeline/input/kiwi_stamps.hpp"

#include "pipeline/core/number.hpp"

namespace ozma {

StampedTimes follow_stamps(std::span<const StampedData> chunks, std::size_t step_bytes, double sample_rate_hz) {
    constexpr double week_s = 7 * 86400;
    constexpr double longest_loss_s = 600; // a larger jump is the clock being set
    constexpr double rate_tolerance = 1e-3;
    const auto samples_of = [&](std::size_t i) {
        return to_double(std::uint64_t{chunks[i].extent.bytes / step_bytes});
    };
    const auto samples_between = [&](std::size_t i, std::size_t j) {
        return std::remainder(*chunks[j].week_s - *chunks[i].week_s, week_s) * sample_rate_hz;
    };

    StampedTimes times{std::nullopt, std::vector<std::uint64_t>(chunks.size())};
    std::optional<std::size_t> believed;
    double since = 0; // samples since the start of the last believed chunk, or of the recording
    for (std::size_t i = 0; i + 1 < chunks.size(); since += samples_of(i++)) {
        if (!chunks[i].week_s || !chunks[i + 1].week_s || sample_rate_hz <= 0 || samples_of(i) == 0 ||
            std::abs(samples_between(i, i + 1) - samples_of(i)) > samples_of(i) / 10)
            continue;
        if (!believed)
            times.start_of_week_s = *chunks[i].week_s - since / sample_rate_hz;
        else if (const double lost = samples_between(*believed, i) - since;
                 lost > samples_of(i) / 2 + rate_tolerance * since && lost < longest_loss_s * sample_rate_hz)
            times.lost_before[i] = static_cast<std::uint64_t>(std::round(lost));
        believed = i;
        since = 0;
    }
    return times;
}

} // namespace ozma
