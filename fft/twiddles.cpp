#include "fft/twiddles.hpp"

#include "fft/transform.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

namespace ozma::fft {
namespace {

constexpr std::size_t line_twiddles = 16; // in a cache line

// W(n, k). The angle is reduced in integers, so that the quarter turns come out exact.
std::complex<float> root_of_unity(std::size_t n, std::size_t k) {
    const double quarters = static_cast<double>(4 * k % n) / static_cast<double>(n);
    std::complex<float> w(std::polar(1.0, -std::numbers::pi / 2 * quarters));
    for (std::size_t turns = 4 * k / n % 4; turns > 0; --turns)
        w = {w.imag(), -w.real()};
    return w;
}

void append_pass(Twiddles& table, const PassLayout& pass) {
    const std::size_t crews = pass.items() / crew_items;
    for (std::size_t residue = 0; residue < pass.split; ++residue)
        for (std::size_t length = 1; length < pass.block; length *= 2)
            for (std::size_t seat = 0; seat < pass.items(); ++seat) {
                const bool by_crews = pass.crews && length >= pass.items();
                const std::size_t item = by_crews ? seat / crew_items + seat % crew_items * crews : seat;
                const std::size_t bin = (item / pass.run * pass.split + residue) * pass.run + item % pass.run;
                table.push_back(root_of_unity(2 * pass.split * length, bin));
            }

    const std::size_t span = pass.span / pass.stride;
    for (std::size_t length = 1; length < pass.block; length *= 2)
        for (std::size_t k = 0; k < span; ++k)
            table.push_back(root_of_unity(2 * span * length, k));
}

void append_rows(Twiddles& table, std::size_t length) {
    for (std::size_t k = 0; k < length; ++k)
        for (std::size_t digits = 1; digits <= 16; digits *= 2)
            for (std::size_t digit = 0; digit < std::max<std::size_t>(digits / 2, 1); ++digit)
                table.push_back(root_of_unity(2 * digits * length, k + length * digit));
}

} // namespace

Twiddles make_twiddles(const Layout& layout) {
    Twiddles table;
    for (std::size_t pass = 0; pass < layout.passes.size(); ++pass) {
        table.resize(first_twiddle(layout, pass));
        append_pass(table, layout.passes[pass]);
    }
    if (const PassLayout& last = layout.passes.back(); last.mirrored) {
        table.resize(first_twiddle(layout, layout.passes.size()));
        std::ranges::copy(make_half_turns(last.line), std::back_inserter(table));
    }
    return table;
}

Twiddles make_half_turns(std::size_t size) {
    Twiddles table;
    for (std::size_t k = 0; k < fine_turns; ++k)
        table.push_back(root_of_unity(2 * size, k));
    for (std::size_t k = 0; k < size; k += fine_turns)
        table.push_back(root_of_unity(2 * size, k));
    return table;
}

Twiddles make_mirror_roots(std::size_t points) {
    Twiddles table;
    for (std::size_t j = 0; j < points / 2; ++j)
        table.push_back(root_of_unity(2 * points, j) / 2.0F);
    return table;
}

std::size_t first_twiddle(const Layout& layout, std::size_t pass) {
    std::size_t first = 0;
    for (std::size_t index = 0; index < pass; ++index) {
        const PassLayout& earlier = layout.passes[index];
        const auto stages = static_cast<std::size_t>(std::countr_zero(earlier.block));
        first += stages * (earlier.split * earlier.items() + earlier.span / earlier.stride);
        first = round_up(first, line_twiddles);
    }
    return first;
}

Twiddles make_shared_factors(const PassLayout& pass, bool for_crews) {
    Twiddles table;
    append_rows(table, pass.split);
    if (for_crews)
        append_rows(table, pass.split * pass.items() / crew_items);
    return table;
}

} // namespace ozma::fft
