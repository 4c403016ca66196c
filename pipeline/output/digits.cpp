#include "pipeline/output/digits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace ozma {
namespace {

constexpr int most_decimals = 22; // a double holds powers of ten exactly up to here
constexpr int error_digits = 2;

// Where a number has its `digits`th significant digit, in decimals. Negative before the point.
int place_of_digit(double number, int digits) {
    constexpr double slack = 1e-9; // so that 0.001 counts as a power of ten however it was rounded
    if (!std::isnormal(number))
        return most_decimals;
    return std::min(digits - 1 - static_cast<int>(std::floor(std::log10(std::abs(number)) + slack)), most_decimals);
}

double to_decimals(double value, int decimals) {
    const double scale = std::pow(10.0, std::abs(decimals));
    const double result = decimals < 0 ? std::round(value / scale) * scale : std::round(value * scale) / scale;
    return std::isfinite(result) ? result + 0.0 : value; // never -0
}

double to_digits(double value, int digits) {
    return to_decimals(value, place_of_digit(value, digits));
}

int decimals_of_error(double error) {
    return place_of_digit(to_digits(error, error_digits), error_digits);
}

bool is_error(std::optional<double> error) {
    return error && *error > 0 && std::isnormal(*error);
}

void round_to_digits(std::optional<double>& value, int digits) {
    if (value)
        value = to_digits(*value, digits);
}

void round_to_error(std::optional<double>& value, std::optional<double>& error, int digits_otherwise) {
    if (value && is_error(error))
        value = to_decimals(*value, decimals_of_error(*error));
    else
        round_to_digits(value, digits_otherwise);
    round_to_digits(error, error_digits);
}

// Noise moves a sigma or an S/N by about 1. The second decimal keeps the order of close rows plain.
double rounded_significance(double value) {
    return to_decimals(value, std::min(2, place_of_digit(value, 5)));
}

// MultiBeam's rows are compared with SETI@home's, digit by digit.
bool is_multibeams(const Candidate& candidate) {
    return candidate.kind != Kind::drift && candidate.drift_hz_per_s;
}

constexpr int width_digits = 5;

} // namespace

// A pulse's time is right to about its width over its S/N. Other times are those of spectra.
int time_decimals(const Candidate& candidate) {
    constexpr int without_width = 6;
    if (!candidate.width_s)
        return without_width;
    const double width_s = to_digits(*candidate.width_s, width_digits);
    const double snr = std::max(rounded_significance(candidate.snr.value_or(0)), 10.0);
    return std::clamp(place_of_digit(candidate.dm ? width_s / snr : std::min(width_s / 100, 0.01), 2), 0, 9);
}

Candidate rounded(Candidate candidate, double resolution_hz) {
    if (is_multibeams(candidate))
        return candidate;
    candidate.time_s = to_decimals(candidate.time_s, time_decimals(candidate));
    round_to_digits(candidate.width_s, width_digits);
    if (resolution_hz > 0) {
        candidate.frequency_hz = to_decimals(candidate.frequency_hz, std::max(0, place_of_digit(resolution_hz, 3)));
        if (candidate.drift_hz_per_s && candidate.width_s)
            candidate.drift_hz_per_s =
                to_decimals(*candidate.drift_hz_per_s, place_of_digit(resolution_hz / *candidate.width_s, 3));
    }
    round_to_error(candidate.dm, candidate.dm_error, 6);
    round_to_error(candidate.period_s, candidate.period_error_s, 9);
    round_to_error(candidate.barycentric_period_s, candidate.period_error_s, 9);
    round_to_error(candidate.accel_m_s2, candidate.accel_error_m_s2, 6);
    round_to_digits(candidate.jerk_m_s3, 4);
    // A faint, wide pulse is all in the digits after 1.000.
    candidate.power = to_decimals(candidate.power, std::max(place_of_digit(candidate.power, 5),
                                                            std::min(place_of_digit(candidate.power - 1, 3), 8)));
    candidate.sigma = rounded_significance(candidate.sigma);
    if (candidate.snr)
        candidate.snr = rounded_significance(*candidate.snr);
    round_to_digits(candidate.kurtosis, 3);
    round_to_digits(candidate.bandwidth_hz, 3);
    return candidate;
}

std::string measured_text(std::optional<double> value, std::optional<double> error, int digits) {
    if (!value)
        return {};
    if (!is_error(error))
        return fmt::format("{:.{}g}", *value, digits);
    const int decimals = decimals_of_error(*error);
    return fmt::format("{:.{}f}", to_decimals(*value, decimals), std::max(decimals, 0));
}

std::string error_text(std::optional<double> error) {
    constexpr double least_plain = 1e-4;
    if (is_error(error) && *error < least_plain)
        return fmt::format("{:.1e}", *error);
    return measured_text(error, error, error_digits);
}

} // namespace ozma
