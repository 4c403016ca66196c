#include "pipeline/stream/window.hpp"

#include "pipeline/core/number.hpp"

#include <numbers>

namespace ozma {
namespace {

// w[n] = sum of term[k] cos(2 pi k n / size)
std::vector<double> cosine_terms(Window window) {
    switch (window) {
    case Window::hann:
        return {0.5, -0.5};
    case Window::hamming:
        return {0.54, -0.46};
    case Window::blackman_harris:
        return {0.35875, -0.48829, 0.14128, -0.01168};
    case Window::none:
        break;
    }
    return {};
}

} // namespace

std::vector<float> make_window(Window window, std::size_t size) {
    const std::vector<double> terms = cosine_terms(window);
    std::vector<float> factors(terms.empty() ? 0 : size);
    double mean_square = 0;
    for (std::size_t k = 0; k < terms.size(); ++k)
        mean_square += terms[k] * terms[k] / (k == 0 ? 1 : 2);
    for (std::size_t n = 0; n < factors.size(); ++n) {
        double sum = 0;
        for (std::size_t k = 0; k < terms.size(); ++k)
            sum += terms[k] * std::cos(2 * std::numbers::pi * to_double(k * n) / to_double(size));
        factors[n] = static_cast<float>(sum / std::sqrt(mean_square));
    }
    return factors;
}

double bins_per_value(std::span<const float> window) {
    double squares = 0;
    double fourth_powers = 0;
    for (const double w : window) {
        squares += w * w;
        fourth_powers += w * w * w * w;
    }
    return window.empty() ? 1 : to_double(window.size()) * fourth_powers / (squares * squares);
}

} // namespace ozma
