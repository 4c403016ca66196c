#pragma once

#include <charconv>
#include <cmath>
#include <complex>
#include <optional>
#include <string_view>
#include <vector>

namespace ozma {

/// The finite number that all of `text` spells, in any locale.
template <typename T>
std::optional<T> to_number(std::string_view text) {
    if (text.starts_with('+'))
        text.remove_prefix(1);
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(static_cast<double>(value)))
        return std::nullopt;
    return value;
}

/// Counts in formulas. Exact up to 2^53.
template <typename T>
constexpr double to_double(T count) {
    return static_cast<double>(count);
}

/// The least count that is not below `value`.
inline std::size_t whole_up(double value) {
    return static_cast<std::size_t>(std::ceil(value));
}

/// Adds each term to the sum in its place. Sums that are missing start at zero.
template <typename Sum, typename Term>
void add_to(std::vector<Sum>& sums, const std::vector<Term>& terms) {
    if (sums.size() < terms.size())
        sums.resize(terms.size());
    for (std::size_t i = 0; i < terms.size(); ++i)
        sums[i] += terms[i];
}

/// Faster than std::norm(), which takes a square root.
inline float power_of(std::complex<float> value) {
    return value.real() * value.real() + value.imag() * value.imag();
}

} // namespace ozma
