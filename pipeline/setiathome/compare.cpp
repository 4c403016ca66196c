#include "pipeline/setiathome/compare.hpp"

#include "pipeline/input/tags.hpp"
#include "pipeline/setiathome/sah.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>

namespace ozma::multibeam {
namespace {

constexpr std::array names{'A', 'B'};
constexpr double frequency_tolerance_hz = 0.01;

struct Tolerance {
    double Signal::*value;
    double absolute = 0;
    double relative = 0; // as a fraction of the larger value
};

// The tolerances of SETI@home's validator. It lists peak_power and chirp_rate too, but fails to read them.
std::vector<Tolerance> tolerances_of(Kind kind) {
    const auto percent = [](double Signal::*value) { return Tolerance{value, 0, 0.01}; };
    std::vector<Tolerance> all{{&Signal::fft_len},
                               {&Signal::frequency_hz, frequency_tolerance_hz},
                               {&Signal::chirp_hz_per_s, 0.01},
                               {&Signal::time_jd, 1.0 / 86400},
                               {&Signal::ra_h, 0.00066},
                               {&Signal::dec_deg, 0.01},
                               percent(&Signal::peak_power)};
    if (kind == Kind::autocorr)
        all.push_back(percent(&Signal::delay_s));
    if (kind == Kind::gaussian)
        all.insert(all.end(), {percent(&Signal::mean_power), percent(&Signal::sigma), percent(&Signal::chisqr)});
    if (kind == Kind::pulse)
        all.insert(
            all.end(),
            {percent(&Signal::mean_power), percent(&Signal::snr), percent(&Signal::thresh), {&Signal::period_s, 0.01}});
    if (kind == Kind::triplet)
        all.insert(all.end(), {percent(&Signal::mean_power), percent(&Signal::period_s)});
    return all;
}

bool within(const Tolerance& tolerance, const Signal& a, const Signal& b) {
    const double x = a.*tolerance.value;
    const double y = b.*tolerance.value;
    const double difference = tolerance.value == &Signal::ra_h ? std::remainder(x - y, 24) : x - y;
    return std::abs(difference) <= tolerance.absolute + tolerance.relative * std::max(std::abs(x), std::abs(y));
}

double power_difference(const Signal& a, const Signal& b) {
    return a.peak_power == b.peak_power
               ? 0
               : std::abs(a.peak_power - b.peak_power) / std::max(std::abs(a.peak_power), std::abs(b.peak_power));
}

std::string faults(const Signal& signal, const Signal& nearest, char other_name) {
    const std::vector<Field> fields = fields_of(signal.kind);
    std::string text;
    for (const Tolerance& tolerance : tolerances_of(signal.kind))
        if (!within(tolerance, signal, nearest))
            text += fmt::format("\n    {} is {:.14g}, and {:.14g} in {}",
                                std::ranges::find(fields, tolerance.value, &Field::value)->tag, signal.*tolerance.value,
                                nearest.*tolerance.value, other_name);
    return text;
}

bool is_at_threshold(const Signal& signal, const Tags& header) {
    constexpr double rounding = 2e-5;
    if (signal.kind != Kind::spike && signal.kind != Kind::autocorr)
        return false;
    const auto threshold = header.number<double>(signal.kind == Kind::spike ? "spike_thresh" : "autocorr_thresh", 0);
    return std::abs(signal.peak_power - threshold) < rounding * threshold;
}

void match(const Signal& signal, std::span<const Signal> others, bool best, std::size_t side, const Tags& header,
           Comparison& result) {
    constexpr std::size_t most_faults = 2; // a signal that differs in more fields is a different signal
    const std::vector<Tolerance> tolerances = tolerances_of(signal.kind);
    const Signal* nearest = nullptr;
    std::pair<std::size_t, double> least{tolerances.size() + 1, 0};
    const auto consider = [&](const Signal& other) {
        const auto count =
            std::ranges::count_if(tolerances, [&](const Tolerance& limit) { return !within(limit, signal, other); });
        if (const std::pair distance{static_cast<std::size_t>(count), power_difference(signal, other)};
            distance < least) {
            least = distance;
            nearest = &other;
        }
    };
    // Signals at the same frequency are tried first: the test is cheap, and any match is among them.
    for (const double reach_hz : {2 * frequency_tolerance_hz, std::numeric_limits<double>::infinity()})
        for (const Signal& other : least.first > 0 ? others : others.first(0))
            if (other.kind == signal.kind && std::abs(other.frequency_hz - signal.frequency_hz) <= reach_hz)
                consider(other);

    ++result.signals.at(side);
    if (least.first == 0) {
        ++result.matched.at(side);
        result.worst_power = std::max(result.worst_power, least.second);
        return;
    }
    if (!best && is_at_threshold(signal, header)) {
        ++result.matched.at(side);
        ++result.at_threshold;
        return;
    }
    const bool near = nearest != nullptr && (best || least.first <= most_faults);
    result.differences.push_back(fmt::format(
        "{} in {}: {}{} of power {:.6g} at {:.4f} Hz, {:.6g} Hz/s, FFT length {:g}{}", near ? "differs" : "only",
        names.at(side), best ? "best_" : "", name_of(kind_names, signal.kind), signal.peak_power, signal.frequency_hz,
        signal.chirp_hz_per_s, signal.fft_len, near ? faults(signal, *nearest, names.at(1 - side)) : ""));
}

} // namespace

Comparison compare(const SignalSet& a, const SignalSet& b, std::string_view header) {
    Comparison result;
    for (const std::size_t side : {0U, 1U}) {
        const SignalSet& own = side == 0 ? a : b;
        const SignalSet& other = side == 0 ? b : a;
        for (const Signal& signal : own.reported)
            match(signal, other.reported, false, side, Tags(header), result);
        for (const std::optional<Signal>& best : own.best)
            if (best)
                match(*best,
                      other.best[best->kind] ? std::span(&*other.best[best->kind], 1) : std::span<const Signal>(), true,
                      side, Tags(header), result);
    }
    const auto half_match = [&](std::size_t side) {
        return result.matched.at(side) > 0 && 2 * result.matched.at(side) >= result.signals.at(side);
    };
    result.similarity = result.differences.empty()       ? Similarity::strong
                        : half_match(0) && half_match(1) ? Similarity::weak
                                                         : Similarity::none;
    return result;
}

} // namespace ozma::multibeam
