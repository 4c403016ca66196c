#include "pipeline/stages/condition/stream_noise.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/baseline.hpp"
#include "pipeline/stream/window.hpp"

#include <numbers>
#include <numeric>

namespace ozma::dispersed {
namespace {

constexpr std::size_t smoothing_bins = 9;
constexpr float faintest_fraction = 0.02F; // of the median level; fainter bins are outside the receiver's band

// Fits the bandpass with a running median, and finds the lines above it. `power` is the mean of `segments` spectra.
StreamNoise noise_under(std::span<const float> power, double segments, bool masks) {
    StreamNoise noise{std::vector<float>(power.size())};
    const std::size_t count = std::min(smoothing_bins, power.size());
    std::vector<float> near;
    for (std::size_t k = 0; k < power.size(); ++k) {
        const std::span<const float> own =
            power.subspan(std::min(k - std::min(k, count / 2), power.size() - count), count);
        near.assign(own.begin(), own.end());
        noise.levels[k] = median(near);
    }
    near = noise.levels;
    const float usual = std::max(median(near), std::numeric_limits<float>::min());
    const float faintest = faintest_fraction * usual;
    const double limit = std::max(1.25, gamma_threshold(segments, 7));
    const std::vector<float> smooth = noise.levels;
    const auto is_line = [&](std::size_t k) {
        k %= power.size();
        return masks && power[k] > limit * smooth[k] && power[k] > faintest;
    };

    double ratios = 0;
    double kept = 0;
    for (std::size_t k = 0; k < power.size(); ++k) {
        const bool line = is_line(k + power.size() - 1) || is_line(k) || is_line(k + 1);
        if (line)
            noise.lines.push_back(k);
        noise.line_power += line ? (power[k] - smooth[k]) / usual / to_double(power.size()) : 0;
        if (line || smooth[k] <= faintest) {
            noise.levels[k] = 0;
        } else {
            ratios += power[k] / smooth[k];
            ++kept;
        }
    }
    for (float& level : noise.levels)
        level *= kept > 0 ? static_cast<float>(ratios / kept) : 0;
    return noise;
}

} // namespace

NoiseMeter::NoiseMeter(std::size_t bins, bool complex)
    : bins_(bins), complex_(complex), measuring_(complex ? bins : 2 * bins, complex),
      making_(complex ? bins : 2 * bins, true) {
    for (const float factor : make_window(Window::hann, complex ? bins : 2 * bins))
        window_.insert(window_.end(), complex ? 2 : 1, factor);
}

StreamNoise NoiseMeter::measure(std::span<const float> parts, const std::vector<bool>& blank, bool masks) {
    // Each segment's power spectrum is divided by the window's energy over the samples that are not blank.
    std::vector<float> spectra;
    std::vector<float> totals;
    std::vector<std::size_t> places;
    const double whole = std::inner_product(window_.begin(), window_.end(), window_.begin(), 0.0);
    const std::span<float> input = measuring_.input();
    for (std::size_t first = 0; first + input.size() <= parts.size(); first += input.size()) {
        std::transform(window_.begin(), window_.end(), &parts[first], input.begin(), std::multiplies{});
        double kept = whole;
        for (std::size_t at = 0; at < input.size(); at += 2 * blank_samples)
            for (std::size_t i = at; blank[(first + at) / (2 * blank_samples)] && i < at + 2 * blank_samples; ++i) {
                kept -= window_[i] * window_[i];
                input[i] = 0;
            }
        if (kept < whole / 2)
            continue;
        places.push_back(first / input.size());
        const auto scale = static_cast<float>((complex_ ? 2 : 1) / kept);
        const std::span<const std::complex<float>> bins = measuring_.run();
        spectra.resize(spectra.size() + bins_);
        const std::span<float> powers = std::span(spectra).last(bins_);
        for (std::size_t k = 0; k < bins_; ++k)
            powers[k] = scale * (bins[k].real() * bins[k].real() + bins[k].imag() * bins[k].imag());
        totals.push_back(std::reduce(powers.begin(), powers.end()));
        check_finite(totals.back());
    }
    constexpr std::size_t min_segments = 4;
    if (totals.size() < min_segments)
        return {std::vector<float>(bins_)};

    // The mean spectrum leaves out segments that hold a bright pulse.
    std::vector<float> sorted = totals;
    const double most = median(sorted) * gamma_threshold(to_double(bins_) / 2, 5);
    std::vector<float> power(bins_);
    float segments = 0;
    for (std::size_t segment = 0; segment < totals.size(); ++segment)
        if (totals[segment] <= most) {
            std::transform(power.begin(), power.end(), &spectra[segment * bins_], power.begin(), std::plus{});
            ++segments;
        }
    for (float& value : power)
        value /= segments;
    StreamNoise noise = noise_under(power, segments, masks);
    const float mean = std::reduce(power.begin(), power.end());
    noise.powers.assign(parts.size() / input.size() + 1, 1);
    for (std::size_t segment = 0; segment < totals.size() && mean > 0; ++segment)
        noise.powers[places[segment]] = totals[segment] / mean;
    return noise;
}

void NoiseMeter::fill(std::span<float> parts, const std::vector<bool>& blank, const StreamNoise& noise,
                      std::uint64_t seed) {
    constexpr double faint_lines = 0.1;
    const std::size_t fade_runs = noise.line_power > faint_lines ? bins_ / blank_samples : 0;
    std::vector<std::size_t> distances(blank.size() + 1, fade_runs); // from each run's start to the nearest blank
    for (std::size_t run = 0; run < blank.size(); ++run)
        if (blank[run])
            distances[run] = distances[run + 1] = 0;
        else
            distances[run + 1] = std::min(distances[run] + 1, fade_runs);
    for (std::size_t run = blank.size(); run > 0; --run)
        distances[run - 1] = std::min(distances[run - 1], distances[run] + 1);

    std::mt19937_64 random(seed);
    std::vector<float> made;
    for (std::size_t run = 0; run < blank.size(); ++run) {
        if (!blank[run] && std::min(distances[run], distances[run + 1]) == fade_runs)
            continue;
        if (made.empty())
            made = make_noise(noise, random);
        for (std::size_t i = 0; i < 2 * blank_samples; ++i) {
            float& part = parts[run * 2 * blank_samples + i];
            if (blank[run]) {
                part = made.back();
            } else {
                const double distance = std::lerp(to_double(distances[run]), to_double(distances[run + 1]),
                                                  to_double(i) / (2 * blank_samples));
                const double kept = std::pow(std::sin(std::numbers::pi / 2 * distance / to_double(fade_runs)), 2);
                part = static_cast<float>(kept * part + std::sqrt(1 - kept * kept) * made.back());
            }
            made.pop_back();
        }
    }
}

std::vector<float> NoiseMeter::make_noise(const StreamNoise& noise, std::mt19937_64& random) {
    const std::span<float> input = making_.input();
    std::ranges::fill(input, 0.0F);
    for (std::size_t k = 0; k < bins_; ++k) {
        const float size = std::sqrt(noise.levels[k] / static_cast<float>(bins_) * (complex_ ? 0.5F : 1.0F));
        const std::uint64_t signs = random();
        input[2 * k] = (signs & 1) != 0 ? size : -size;
        input[2 * k + 1] = (signs & 2) != 0 ? size : -size;
    }
    std::vector<float> made;
    for (const std::complex<float> value : making_.run()) {
        made.push_back(value.real());
        if (complex_)
            made.push_back(-value.imag());
    }
    std::ranges::reverse(made);
    return made;
}

} // namespace ozma::dispersed
