// Integers whose signedness the header leaves out, or gives wrongly.
#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/writers.hpp"

#include <numbers>
#include <random>

namespace ozma::test {
namespace {

// Rounded, and clipped to the range of such an integer.
struct Integers {
    Integers(unsigned its_bits, bool is_signed, const std::function<double(std::size_t)>& value_at) : bits(its_bits) {
        const double range = std::exp2(bits);
        const double least = is_signed ? -range / 2 : 0;
        for (std::size_t i = 0; i < 65536; ++i) {
            values.push_back(std::clamp(std::round(value_at(i)), least, least + range - 1));
            codes.push_back(static_cast<std::uint32_t>(values.back() + (values.back() < 0 ? range : 0)));
        }
    }

    [[nodiscard]] std::string fil(std::optional<int> key = {}) const {
        std::map<std::string, std::int32_t> integers{{"nchans", 64}, {"nbits", bits}};
        if (key)
            integers["signed"] = *key;
        return fil_header(integers) + packed_codes(codes, bits);
    }

    [[nodiscard]] std::string wav() const {
        return wav_file(wav_format(2, bits, 1000) + wav_chunk("data", packed_codes(codes, bits)));
    }

    // But for a steady offset.
    [[nodiscard]] bool are_read_by(const Recording& recording) const {
        const std::size_t step = recording.info.spectra ? 64 : 2;
        const Samples found = first_samples(recording, 0, values.size());
        for (std::size_t i = 0; i < found.size(); ++i)
            if (std::abs(to_double(found[i].real()) - found[0].real() - (values[i * step] - values[0])) >
                std::exp2(bits) * 1e-6)
                return false;
        return found.size() == values.size() / step;
    }

    unsigned bits;
    std::vector<double> values;
    std::vector<std::uint32_t> codes;
};

TEST_CASE("noise in a .fil file is read with its own signedness, at any level and under any key") {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    std::uniform_real_distribution<double> uniform;
    for (int round = 0; round < 150; ++round) {
        const unsigned bits = std::array{4U, 8U, 8U, 16U}.at(random() % 4);
        const double range = std::exp2(bits);
        const bool is_signed = random() % 2 == 0;
        const std::optional<int> key = std::array<std::optional<int>, 4>{std::nullopt, 0, 1, -1}.at(random() % 4);
        const double deviation = 0.7 * std::pow(range / 6 / 0.7, uniform(random));
        const double mean = (2 * uniform(random) - 1) * (is_signed ? deviation / 2 : range / 2 - 2.5 * deviation) +
                            (is_signed ? 0 : range / 2);
        INFO(bits << " bits, " << mean << " +- " << deviation << ", key " << key.value_or(99));
        const Integers integers(bits, is_signed, [&](std::size_t) { return mean + deviation * normal(random); });
        CHECK(integers.are_read_by(*Scratch().open("a.fil", integers.fil(key))));
    }
}

TEST_CASE("strong signals in faint unsigned noise do not make it signed") {
    std::mt19937 random(2);
    std::normal_distribution<double> normal;
    const std::optional<int> key = GENERATE(std::optional<int>(), 1);
    for (const auto& value_at : std::vector<std::function<double(std::size_t)>>{
             [&](std::size_t i) { return i / 64 % 50 == 7 ? 999 : 3 + 1.5 * normal(random); },
             [&](std::size_t i) { return (i / 64 == 500 ? 200 : 64) + 10 * normal(random); },
             [&](std::size_t) { return std::exponential_distribution(1 / 60.0)(random); }}) {
        const Integers integers(8, false, value_at);
        CHECK(integers.are_read_by(*Scratch().open("a.fil", integers.fil(key))));
    }
    const Integers line(8, false, [&](std::size_t i) { return (i % 64 == 0 ? 247 : 10) + 3 * normal(random); });
    CHECK(first_spectrum(*Scratch().open("a.fil", line.fil()), 1).at(0) > 230);
}

TEST_CASE("a WAV file's integers are read with their own signedness, and a full-scale tone does not change that") {
    const unsigned bits = GENERATE(8U, 16U, 24U, 32U);
    const double half = std::exp2(bits - 1);
    std::mt19937 random(3);
    std::normal_distribution<double> normal;
    for (const bool is_signed : {false, true})
        for (const double deviation : {1.5, half / 20, half / 3}) {
            INFO(bits << " bits, signed " << is_signed << ", deviation " << deviation);
            const Integers noise(bits, is_signed,
                                 [&](std::size_t) { return (is_signed ? 0 : half) + deviation * normal(random); });
            const auto recording = Scratch().open("a.wav", noise.wav());
            CHECK(noise.are_read_by(*recording));
            CHECK(recording->info.corrections.size() == (is_signed == (bits == 8) ? 1 : 0));
        }
    for (const double step : {0.001, 0.1, 2.0}) {
        const Integers tone(bits, bits > 8, [&](std::size_t i) {
            const std::size_t time = i / 2;
            return (bits > 8 ? 0 : half) +
                   (half - 1) * std::cos(step * to_double(time) - to_double(i % 2) * std::numbers::pi / 2);
        });
        CHECK(tone.are_read_by(*Scratch().open("a.wav", tone.wav())));
    }
}

TEST_CASE("the option --encoding has the last word, and a --format that the user gives is obeyed with a warning") {
    const Scratch scratch;
    std::mt19937 random(4);
    const Integers noise(8, true, [&](std::size_t) { return std::normal_distribution(0.0, 10.0)(random); });
    const auto opened = [&](const std::string& name, const std::string& bytes, InputSettings settings) {
        settings.files = {scratch.write(name, bytes)};
        settings.sample_rate_hz = 1000;
        return open_recording(settings);
    };
    for (const auto& [name, bytes] :
         {std::pair("a.fil", noise.fil()), {"a.wav", noise.wav()}, {"a.cu8", packed_codes(noise.codes, 8)}}) {
        INFO(name);
        CHECK(noise.are_read_by(*opened(name, bytes, {})));
        CHECK(noise.are_read_by(*opened(name, bytes, {.files = {}, .encoding = Encoding::twos_complement})));
        CHECK_FALSE(noise.are_read_by(*opened(name, bytes, {.files = {}, .encoding = Encoding::offset_binary})));
    }
    const auto obeyed = opened("a.bin", packed_codes(noise.codes, 8), {.files = {}, .format = Format::cu8});
    CHECK_FALSE(noise.are_read_by(*obeyed));
    CHECK_CONTAINS(obeyed->info.warnings.at(0), "--encoding twos-complement");
    CHECK_REFUSED(
        opened("f.fil", fil_header({{"nchans", 1}}) + "abcd", {.files = {}, .encoding = Encoding::twos_complement}),
        "is for integers");
}

} // namespace
} // namespace ozma::test
