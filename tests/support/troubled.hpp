// Seeded draws, and spectra to put troubles into.
#pragma once

#include "tests/support/pulses.hpp"
#include "tests/support/writers.hpp"

#include <cstring>
#include <random>

namespace ozma::test {

class Draws {
public:
    explicit Draws(unsigned seed) : random_(seed) {}
    double between(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
    double by_ratio(double low, double high) { return low * std::pow(high / low, between(0, 1)); }
    std::size_t below(std::size_t end) { return random_() % end; }
    double normal() { return normal_(random_); }

private:
    std::mt19937 random_;
    std::normal_distribution<double> normal_;
};

// A Dynamic's file, whose values can still be changed. Their noise has the mean 100.
struct Troubled {
    Troubled(const Dynamic& clean, std::size_t its_spectra, std::size_t its_channels)
        : spectra(its_spectra), channels(its_channels), header(clean.fil()), values(spectra * channels) {
        const std::size_t bytes = values.size() * sizeof(float);
        std::memcpy(values.data(), &header[header.size() - bytes], bytes);
        header.resize(header.size() - bytes);
    }

    void change(IndexRange some_spectra, IndexRange some_channels,
                const std::function<double(double value, std::size_t spectrum)>& changed) {
        for (std::size_t spectrum = some_spectra.first; spectrum < some_spectra.end; ++spectrum)
            for (float& value :
                 std::span(values).subspan(spectrum * channels + some_channels.first, some_channels.size()))
                value = static_cast<float>(changed(value, spectrum));
    }
    void add(IndexRange some_channels, const std::function<double(std::size_t)>& at) {
        change({0, spectra}, some_channels, [&](double value, std::size_t spectrum) { return value + at(spectrum); });
    }
    [[nodiscard]] SearchResult searched(const PulseSettings& settings = {}) const {
        return search_pulses(*Scratch().open("a.fil", header + bytes_of(values)), settings);
    }

    std::size_t spectra;
    std::size_t channels;
    std::string header;
    std::vector<float> values;
};

} // namespace ozma::test
