// What round_trip_test.cpp's random files do not show.
#include "pipeline/core/number.hpp"
#include "pipeline/stream/axes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/writers.hpp"

#include <numeric>
#include <random>

namespace ozma::test {
namespace {

// Rows of two spectra of 16 channels, at these places. Each spectrum holds its number on the time axis, from 1.
PsrfitsFile numbered_rows(const std::vector<int>& places) {
    PsrfitsFile file{.subint = {{"NCHAN", "16"}, {"NBITS", "8"}, {"NSBLK", "2"}}};
    for (int channel = 0; channel < 16; ++channel)
        file.frequencies_mhz.push_back(static_cast<float>(4000 - 0.1 * channel));
    for (const int place : places)
        file.rows.push_back(
            {std::string(16, static_cast<char>(2 * place + 1)) + std::string(16, static_cast<char>(2 * place + 2)),
             (place + 0.5) * 2e-3, std::vector<float>(16, 1), std::vector<float>(16, 0), std::vector<float>(16, 1)});
    return file;
}

std::unique_ptr<Recording> open_sequence(const std::vector<PsrfitsFile>& files) {
    const Scratch scratch;
    InputSettings settings;
    for (const PsrfitsFile& file : files)
        settings.files.push_back(scratch.write("scan[" + std::to_string(settings.files.size()) + "].sf", file.bytes()));
    return open_recording(settings);
}

Samples channel_0_of(const std::vector<PsrfitsFile>& files) {
    return first_samples(*open_sequence(files), 0, 99);
}

TEST_CASE("a PSRFITS header gives the band, the start and the source") {
    if (skipped_without(Format::psrfits))
        return;
    PsrfitsFile file = numbered_rows({10});
    file.primary = {{"STT_SMJD", "60.0"}, {"STT_OFFS", "0.25"}, {"SRC_NAME", "'J0534+2200'"}, {"RA", "'05:30:00.0'"},
                    {"CHAN_DM", "56.7"},  {"OBSBW", "0"},       {"OBS_MODE", "'SRCH'"}};
    file.subint["NSUBOFFS"] = "10";
    const RecordingInfo info = open_sequence({file})->info;
    CHECK(format_time(info.start_time.value()) == "2023-02-25T00:01:00.270000000Z");
    CHECK(info.channel_groups == 1);
    CHECK(info.spectra->bin_step_hz == Approx(-0.1e6).epsilon(2e-4)); // two neighbouring floats give 1e-3
    CHECK(Axes(info, 1).frequency_hz(0, 0) == Approx(4000e6).epsilon(1e-12));
    CHECK(info.source.name == "J0534+2200");
    CHECK(info.source.ra_hours == 5.5);
    CHECK(info.spectra->channel_dm == 56.7);

    file.rows[0].middle_s = 0;
    CHECK(open_sequence({file})->info.start_time == info.start_time);
}

TEST_CASE("PSRFITS rows keep their times, within a file and through a sequence") {
    if (skipped_without(Format::psrfits))
        return;
    CHECK(channel_0_of({numbered_rows({0, 2})}) == Samples{1, 2, 0, 0, 5, 6});
    CHECK(channel_0_of({numbered_rows({0}), numbered_rows({1}), numbered_rows({3})}) ==
          Samples{1, 2, 3, 4, 0, 0, 7, 8});
    CHECK_REFUSED(channel_0_of({numbered_rows({1}), numbered_rows({0})}), "in order");

    PsrfitsFile restarted = numbered_rows({0});
    restarted.subint["NSUBOFFS"] = "2";
    CHECK(channel_0_of({numbered_rows({0}), restarted}) == Samples{1, 2, 0, 0, 1, 2});
    PsrfitsFile untimed = numbered_rows({0, 1});
    untimed.rows[0].middle_s = untimed.rows[1].middle_s = 0;
    CHECK(channel_0_of({untimed}) == Samples{1, 2, 3, 4});
}

TEST_CASE("the end of a PSRFITS file is where its spectra end") {
    if (skipped_without(Format::psrfits))
        return;
    PsrfitsFile file = numbered_rows({0, 1});
    if (GENERATE(true, false))
        file.rows[1].data.replace(16, 16, 16, '\0');
    else
        file.subint["NSTOT"] = "3";
    CHECK(channel_0_of({file}) == Samples{1, 2, 3});
}

TEST_CASE("a PSRFITS file that was cut is read as far as it goes, whether or not its rows were counted") {
    if (skipped_without(Format::psrfits))
        return;
    PsrfitsFile file = numbered_rows({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
    if (GENERATE(true, false))
        file.subint["NAXIS2"] = "0";
    const std::string bytes = file.bytes();
    const auto recording = Scratch().open("a.sf", bytes.substr(0, bytes.size() - 2880 + 50)); // within the tenth row
    CHECK(first_samples(*recording, 0, 99) == Samples{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18});
    CHECK_CONTAINS(recording->info.warnings.at(0), "but 9 are there");
}

TEST_CASE("PSRFITS bytes are read as each recorder packs them") {
    if (skipped_without(Format::psrfits))
        return;
    PsrfitsFile file = numbered_rows({0});
    file.subint["NSBLK"] = "1";
    const auto spectrum_of = [&](const char* bits, const std::string& data) {
        file.subint["NBITS"] = bits;
        file.rows[0].data = data;
        return first_spectrum(*open_sequence({file}), 3);
    };
    CHECK(spectrum_of("1", "\xC1\x01") == std::vector<float>{1, 1, 0});
    file.primary["BACKEND"] = "'FB_1BIT'";
    CHECK(spectrum_of("1", "\xC1\x01") == std::vector<float>{1, 0, 0});

    std::vector<std::uint16_t> words(16);
    std::iota(words.begin(), words.end(), 1000);
    std::string little = bytes_of(words);
    CHECK(spectrum_of("16", little) == std::vector<float>{1000, 1001, 1002});
    std::ranges::reverse(little);
    CHECK(spectrum_of("16", little) == std::vector<float>{1015, 1014, 1013});
    file.data_type = 'I';
    file.subint["TZERO6"] = "32768";
    CHECK(spectrum_of("16", little) == std::vector<float>{33783, 33782, 33781});

    file.rows[0].weights[1] = 0;
    CHECK(std::isnan(spectrum_of("16", little)[1]));
}

TEST_CASE("FITS that holds no spectra to search is refused with the cause") {
    if (skipped_without(Format::psrfits))
        return;
    const auto with = [](const std::string& key, const std::string& value) {
        PsrfitsFile file = numbered_rows({0});
        file.primary[key] = file.subint[key] = value;
        return open_sequence({file});
    };
    CHECK_REFUSED(with("OBS_MODE", "'PSR'"), "OBS_MODE PSR");
    CHECK_REFUSED(with("EXTNAME", "'EVENTS'"), "no readable table named SUBINT");
    CHECK_REFUSED(with("NBITS", "3"), "NBITS is 3");
    CHECK_REFUSED(with("NSBLK", "3"), "has room for 2 spectra");
    CHECK_REFUSED(with("TBIN", "'*'"), "--sample-rate");
}

TEST_CASE("a FITS table whose sizes are damaged is refused before memory is taken for its columns") {
    if (skipped_without(Format::psrfits))
        return;
    std::string bytes = numbered_rows({0}).bytes();
    const std::string card = GENERATE("TFIELDS =             50000000", "PCOUNT  =                   -1");
    bytes.replace(bytes.rfind(card.substr(0, 9)), card.size(), card);
    CHECK_REFUSED(Scratch().open("a.sf", bytes), "is damaged, at byte 2880");
}

TEST_CASE("scales that change by row, at any size, neither hide a pulse in PSRFITS nor make lines") {
    if (skipped_without(Format::psrfits))
        return;
    const auto [bits, size] = GENERATE(std::pair(8U, 1e-3F), std::pair(4U, 3e4F), std::pair(2U, 1.0F));
    constexpr std::size_t channels = 64;
    constexpr std::size_t row_spectra = 256;
    const Dispersed pulse{300, 2000, 4, 20};
    Dynamic spectra(16 * row_spectra, channels);
    const std::string fil = spectra.pulse(pulse).fil();
    const std::size_t start = fil.find("HEADER_END") + 10;

    PsrfitsFile file{.subint = {{"NCHAN", "64"}, {"NBITS", std::to_string(bits)}, {"NSBLK", "256"}}};
    for (std::size_t channel = 0; channel < channels; ++channel)
        file.frequencies_mhz.push_back(1500 - 2 * static_cast<float>(channel));
    std::mt19937 random(1);
    const auto most = static_cast<float>((1U << bits) - 1);
    for (std::size_t index = 0; index < 16; ++index) {
        PsrfitsFile::Row& row =
            file.rows.emplace_back(PsrfitsFile::Row{"", (to_double(index) + 0.5) * 0.256, {}, {}, {}});
        for (std::size_t channel = 0; channel < channels; ++channel) {
            const float count = std::uniform_real_distribution(0.9F, 1.1F)(random) * (bits == 2 ? 1 : 8 / most);
            row.weights.push_back(channel == 20 ? 0 : 1);
            row.scales.push_back(size * count);
            row.offsets.push_back(size * (100 - count * most / 2));
        }
        std::vector<std::uint32_t> codes;
        for (std::size_t i = 0; i < row_spectra * channels; ++i) {
            const float power = size * number_at<float>(fil, start + 4 * (index * row_spectra * channels + i));
            const float code = std::round((power - row.offsets[i % channels]) / row.scales[i % channels]);
            codes.push_back(static_cast<std::uint32_t>(i % channels == 20 ? most : std::clamp(code, 0.0F, most)));
        }
        row.data = packed_codes(codes, bits, true);
    }
    const auto recording = open_sequence({file});
    const SearchResult result = search_pulses(*recording, {});
    CHECK(faults(result, {pulse}, spectra.sweep()) == no_faults);
    CHECK(result.candidates.at(0).snr > 14);
    CHECK(search(*recording, {}).candidates.empty());
}

} // namespace
} // namespace ozma::test
