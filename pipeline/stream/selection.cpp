#include "pipeline/stream/selection.hpp"

#include "pipeline/core/number.hpp"

#include <fmt/core.h>

namespace ozma {

std::vector<Stretch> select_stretches(const RecordingInfo& info, const Selection& selection) {
    const Interval time_s = selection.time_s.value_or(Interval{});
    const std::uint64_t byte_samples = info.step_bits() % 8 == 0 ? 1 : 8; // reading starts on a byte
    std::vector<Stretch> stretches;
    for (std::size_t i = 0; i < info.captures.size(); ++i) {
        const Capture& capture = info.captures[i];
        const std::uint64_t samples =
            (i + 1 < info.captures.size() ? info.captures[i + 1].first_sample : info.samples) - capture.first_sample;
        const auto sample_at = [&](double s) {
            const double sample = std::round((s - capture.start_s) * info.sample_rate_hz);
            return sample < to_double(samples) ? static_cast<std::uint64_t>(std::max(sample, 0.0)) : samples;
        };
        const std::uint64_t first = sample_at(time_s.low) / byte_samples * byte_samples;
        if (const std::uint64_t end = sample_at(time_s.high); end > sample_at(time_s.low))
            stretches.push_back({capture.first_sample + first, end - first,
                                 capture.start_s + to_double(first) / info.sample_rate_hz, capture.retune_hz});
    }
    if (stretches.empty() && info.samples > 0)
        throw InputError(fmt::format("has no samples in --time-range; it runs from 0 to {:.6g} s", info.duration_s()));
    return stretches;
}

} // namespace ozma
