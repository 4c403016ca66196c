#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

#include <numbers>
#include <random>

namespace ozma::test {
namespace {

// Sums of `shape` powers with a mean of 1. Channel c is at 1000000 - c Hz, and a spectrum lasts a second.
struct Spectra {
    Spectra(std::size_t rows, std::size_t channel_count, double powers)
        : channels(channel_count), shape(powers), values(rows * channels) {
        std::mt19937 random(1);
        std::gamma_distribution<double> gamma(shape, 1 / shape);
        std::ranges::generate(values, [&] { return static_cast<float>(gamma(random)); });
    }

    template <typename Change>
    Spectra& each(Change change) {
        for (std::size_t i = 0; i < values.size(); ++i)
            values[i] = static_cast<float>(change(values[i], i / channels, i % channels));
        return *this;
    }

    // A spike in channel 100 of spectrum 5 and a line in channel 200, each of about 10 sigma.
    Spectra& with_signals() {
        const auto excess = [](double powers) { return 10 / std::sqrt(powers) + 40 / powers; };
        return each([&](float value, std::size_t row, std::size_t channel) {
            return row == 5 && channel == 100
                       ? 1 + excess(shape)
                       : value + (channel == 200 ? excess(shape * to_double(values.size() / channels)) : 0);
        });
    }

    [[nodiscard]] SearchResult searched(double false_alarms = 0.01, int bits = 32) const {
        std::vector<std::uint32_t> codes;
        for (const float value : bits < 32 ? values : std::vector<float>())
            codes.push_back(static_cast<std::uint32_t>(std::clamp(std::lround(value), 0L, (1L << bits) - 1)));
        const std::string data = bits < 32 ? packed_codes(codes, static_cast<unsigned>(bits)) : bytes_of(values);
        return search(
            *Scratch().open("a.fil", fil_header({{"nchans", static_cast<int>(channels)}, {"nbits", bits}}) + data),
            {.false_alarms = false_alarms});
    }

    std::size_t channels;
    double shape;
    std::vector<float> values;
};

const std::string both = "line 999800, spike 999900 at 5.5";

TEST_CASE("stored spectra give their noise's shape, their signals, and the false alarms that were allowed") {
    const double shape = GENERATE(1, 2, 102, 6000);
    const auto [rows, channels] = GENERATE(std::pair(16U, 20000U), std::pair(1000U, 336U));
    INFO(shape << " powers, " << rows << " spectra");
    Spectra spectra(rows, channels, shape);
    const SearchResult noise = spectra.searched(100);
    CHECK(noise.noise.value().gamma_shape == Approx(shape).epsilon(0.04));
    CHECK(noise.candidates.size() > 35);
    CHECK(noise.candidates.size() < 130);
    CHECK(listed(spectra.with_signals().searched()) == both);
}

TEST_CASE("stored spectra that were rescaled give the same signals") {
    const double shape = GENERATE(8, 6000);
    Spectra spectra = Spectra(256, 1000, shape).with_signals();
    SECTION("over a bandpass") {
        spectra.each([](float value, std::size_t, std::size_t channel) {
            return value * 1e9 * (2 + std::sin(std::numbers::pi * to_double(channel) / 1000));
        });
        CHECK(listed(spectra.searched()) == both);
    }
    SECTION("to a mean of zero") {
        const SearchResult result = spectra.each([](float value, auto...) { return value - 1; }).searched();
        CHECK(listed(result) == both);
        CHECK(std::abs(result.mean_spectrum.at(500)) < 0.3 / std::sqrt(shape));
    }
    SECTION("to bytes") {
        CHECK(listed(spectra.each([&](float value, auto...) { return 100 + 8 * std::sqrt(shape) * (value - 1); })
                         .searched(0.01, 8)) == both);
    }
    SECTION("to two bits, which cannot hold a spike") {
        spectra.each([&](float value, std::size_t, std::size_t channel) {
            return 1.5 + std::sqrt(shape) * (value - 1) + (channel == 200 ? 0.3 : 0);
        });
        CHECK(listed(spectra.searched(0.01, 2)) == "line 999800");
    }
}

TEST_CASE("channels with gains of their own give no spikes") {
    Spectra spectra(2000, 336, 6000);
    spectra.each([](float value, std::size_t, std::size_t channel) {
        return value * (1 + 0.1 * std::sin(to_double(channel * channel)));
    });
    CHECK(listed(spectra.searched()).empty());
}

TEST_CASE("a few channels that scatter more than the rest give no spikes, and hide none elsewhere") {
    const std::size_t noisy = GENERATE(1U, 30U);
    Spectra spectra(1000, 336, 1000);
    spectra.each([&](float value, std::size_t, std::size_t channel) {
        return channel >= 280 && channel < 280 + noisy ? 1 + 2.5 * (value - 1) : value;
    });
    CHECK(listed(spectra.with_signals().searched()) == both);
}

TEST_CASE("NaN, infinities and zeros in stored spectra neither hide a signal nor make one") {
    const double blank = GENERATE(0.0, std::nan(""), HUGE_VAL, -HUGE_VAL);
    Spectra spectra = Spectra(64, 1000, GENERATE(2, 100)).with_signals();
    spectra.each([&](float value, std::size_t row, std::size_t channel) {
        const bool blanked = (channel > 102 && channel < 190 && channel != 150) || (row > 20 && row < 40) ||
                             (row * 31 + channel) % 97 == 0;
        return blanked ? blank : value + (channel == 200 ? 2 / std::sqrt(64 * spectra.shape) : 0);
    });
    const SearchResult result = spectra.searched();
    CHECK(listed(result) == both);
    CHECK(result.valid_spectra.at(0) == 45);
}

TEST_CASE("stored spectra whose bins are correlated keep to their false alarms") {
    constexpr std::size_t channels = 8192;
    std::mt19937 random(1);
    std::normal_distribution<float> normal;
    std::vector<std::complex<float>> bins(channels + 2);
    Spectra spectra(32, channels, 1);
    spectra.each([&](float, std::size_t, std::size_t channel) { // as a Hann window leaves them
        if (channel == 0)
            std::ranges::generate(bins, [&] { return std::complex{normal(random), normal(random)}; });
        return std::norm(bins[channel + 1] - 0.5F * (bins[channel] + bins[channel + 2]));
    });
    const SearchResult result = spectra.searched(100);
    CHECK(result.noise.value().bins_per_value == Approx(1.94).epsilon(0.1));
    CHECK(result.candidates.size() < 130);
}

TEST_CASE("options of the FFT are refused for stored spectra") {
    const auto recording = Scratch().open("a.fil", fil_header({{"nchans", 8}}) + std::string(64, 'a'));
    CHECK_REFUSED(search(*recording, {.fft_size = 8}), "leave out --fft-size");
    CHECK_REFUSED(search(*recording, {.window = Window::hann}), "leave out --window");
    CHECK_REFUSED(search(*recording, {.selection = {.channels = {{2, 4}}}}), "--frequency-range");
}

TEST_CASE("blank channels make no line where the band rolls off, and hide none between them") {
    Spectra spectra(512, 4096, 1000);
    const std::size_t period = GENERATE(2U, 3U, 11U);
    spectra.each([&](float value, std::size_t, std::size_t channel) {
        const double band = 1 / (1 + std::pow((to_double(channel) / 2048 - 1) / 0.85, 20)) + 0.02;
        return channel % period == 0 ? 0 : band * (value + (channel == 2003 ? 0.017 : 0));
    });
    const SearchResult result = spectra.searched();
    CHECK(listed(result) == "line 997997");
    CHECK_CONTAINS(result.warnings.at(0), "channels are blank");
}

TEST_CASE("dead and faint channels of integers make no signal") {
    Spectra spectra(1024, 1000, GENERATE(4, 100));
    SECTION("where a few live ones lie among dead ones") {
        const int bits = GENERATE(2, 4, 8);
        const double fill = GENERATE(0, 1);
        spectra.each([&](float value, std::size_t, std::size_t channel) {
            const bool dead = channel > 300 && channel < 500 && channel != 350 && channel / 10 != 40;
            return dead ? fill : (1 << bits) * (0.4 + 0.2 * std::sqrt(spectra.shape) * (value - 1));
        });
        CHECK(listed(spectra.searched(0.01, bits)).empty());
    }
    SECTION("where the band falls to a few counts") {
        spectra.each([](float value, std::size_t, std::size_t channel) {
            return 20 * value * (0.01 + 1 / (1 + std::pow((to_double(channel) / 500 - 1) / 0.8, 20)));
        });
        CHECK(listed(spectra.searched(0.01, 8)).empty());
    }
}

TEST_CASE("a narrow file has the noise of most of its band, whatever the rest does") {
    const unsigned seed = GENERATE(range(0U, 16U));
    std::mt19937 random(seed);
    const std::size_t channels = 40 + random() % 260;
    const std::size_t rows = (8000 + random() % 60000) / channels;
    const std::size_t first = random() % (channels * 6 / 10);
    const std::size_t dipped_rows = rows * (20 + random() % 60) / 100;
    const double shape = seed % 4 < 2 ? 1000 : 100;
    Spectra spectra(rows, channels, shape);
    spectra.each([&](float value, std::size_t row, std::size_t channel) {
        if (channel < first || channel >= first + channels * 4 / 10)
            return value;
        return seed % 2 == 0 ? 2 * value - 1 : value / (row < dipped_rows ? 2.0F : 1.0F);
    });
    const StoredNoise noise = spectra.searched().noise.value();
    INFO(rows << " by " << channels << ", from " << first << " for " << dipped_rows << ": " << noise.gamma_shape
              << " powers, and an offset of " << noise.offset);
    CHECK((1 + noise.offset) * std::sqrt(shape / noise.gamma_shape) == Approx(1).epsilon(0.06));
}

} // namespace
} // namespace ozma::test
