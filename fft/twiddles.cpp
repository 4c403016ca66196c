#include "fft/twiddles.hpp"

#include <numbers>

namespace ozma::fft {
namespace {

// exp(-2 pi i k / n) for k < n / 2. The angle is reduced in integers, so that -i comes out exact.
std::complex<float> root_of_unity(std::size_t n, std::size_t k) {
    const bool second_quadrant = 4 * k >= n;
    const double turns = static_cast<double>(second_quadrant ? k - n / 4 : k) / static_cast<double>(n);
    const std::complex<float> w(std::polar(1.0, -2 * std::numbers::pi * turns));
    return second_quadrant ? std::complex<float>(w.imag(), -w.real()) : w;
}

} // namespace

std::vector<std::complex<float>> make_twiddles(const PassLayout& pass) {
    std::vector<std::complex<float>> table(pass.split * pass.block);
    for (std::size_t residue = 0; residue < pass.split; ++residue)
        for (std::size_t length = 1; length < pass.block; length *= 2)
            for (std::size_t m = 0; m < length; ++m)
                table[residue * pass.block + length + m] =
                    root_of_unity(2 * pass.split * length, residue + pass.split * m);

    if (pass.span > 1)
        for (std::size_t length = 1; length < pass.block; length *= 2)
            for (std::size_t k = 0; k < pass.span; ++k)
                table.push_back(root_of_unity(2 * pass.span * length, k));
    return table;
}

} // namespace ozma::fft
