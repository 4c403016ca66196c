#include "pipeline/output/saved_samples.hpp"
#include "pipeline/stream/axes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/files.hpp"
#include "tests/support/streams.hpp"
#include "tests/support/writers.hpp"

namespace ozma::test {
namespace {

// Loses the same samples of the last channel group, or in spectra of all.
class WithLoss final : public Recording {
public:
    WithLoss(const Recording& whole, IndexRange samples) : whole_(whole) {
        info = whole.info;
        lost_ = {info.group_bytes(samples.first), info.group_bytes(samples.end)};
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        std::vector<Gap> gaps = whole_.read(request);
        const std::size_t first = std::max(lost_.first, request.offset);
        const std::size_t end = std::min(lost_.end, request.end());
        for (std::size_t i = 0; i < request.buffers.size() && first < end; ++i)
            if (info.spectra || request.channel_groups[i] + 1 == info.channel_groups)
                gaps.push_back({i, first - request.offset, end - request.offset});
        return gaps;
    }

private:
    const Recording& whole_;
    IndexRange lost_;
};

std::unique_ptr<Recording> saved_and_opened(const Scratch& scratch, const Recording& recording) {
    const std::vector<std::filesystem::path> files = save_samples(recording, scratch / "saved.1");
    std::uint64_t bytes = 0;
    for (const std::filesystem::path& file : files)
        bytes += file_size(file);
    CHECK(bytes <= saved_bytes(recording.info));
    auto saved = open_recording({.files = {files.front()}});
    CHECK(saved->info.samples == recording.info.samples);
    CHECK(saved->info.warnings.empty());
    CHECK(std::abs(seconds_between(saved->info.start_time.value(), *recording.info.start_time)) < 1e-6);
    return saved;
}

void check_same_spectra(const Recording& saved, const Recording& wanted) {
    REQUIRE(saved.info.channel_groups == wanted.info.channel_groups);
    REQUIRE(saved.info.spectra->bins == wanted.info.spectra->bins);
    CHECK(saved.info.sample_rate_hz == Approx(wanted.info.sample_rate_hz).epsilon(1e-14));
    CHECK(saved.info.spectra->channel_dm == wanted.info.spectra->channel_dm);
    const Axes found_axes(saved.info, 1, {});
    const Axes wanted_axes(wanted.info, 1, {});
    for (std::size_t group = 0; group < wanted.info.channel_groups; ++group)
        for (const std::size_t bin : {std::size_t{0}, wanted_axes.bins() - 1})
            CHECK(std::abs(found_axes.frequency_hz(group, bin) - wanted_axes.frequency_hz(group, bin)) < 1e-3);
    CHECK((contents_of(saved) == contents_of(wanted)));
}

std::unique_ptr<Recording> open_dated(const Scratch& scratch, const std::string& bytes, InputSettings settings = {}) {
    settings.files = {scratch.write("recording.bin", bytes)};
    settings.start_time = HandClock::start + std::chrono::nanoseconds(123'456'789);
    return open_recording(settings);
}

TEST_CASE("saved voltages open with the same samples, frequencies, times and gaps") {
    const Format format = GENERATE(Format::cu8, Format::cs16, Format::cf32, Format::cs1, Format::ru8, Format::rf32,
                                   Format::wav, Format::dada, Format::guppi, Format::vdif, Format::mark5b);
    for (unsigned seed = 0; seed < 16; ++seed) {
        INFO(name_of(formats(), format) << ", seed " << seed);
        const Scratch scratch;
        Example example = random_example(format, seed);
        const RecordingInfo plain = open_dated(scratch, example.bytes, example.settings)->info;
        if (seed % 4 != 0) {
            example.settings.center_frequency_hz = 1420.405751768e6;
            example.settings.sidebands = {seed % 2 == 0 ? Sideband::upper : Sideband::lower};
            example.settings.swap_iq = seed % 3 == 0 && plain.sample_format.complex;
        }
        for (std::size_t channel = 0; channel < plain.channels() && seed % 4 == 3; ++channel)
            example.settings.channel_frequencies_hz.push_back(1e9 + 1e5 * static_cast<double>(channel * channel));
        const auto whole = open_dated(scratch, example.bytes, example.settings);
        const WithLoss recording(*whole, seed % 2 == 0 && plain.samples > 16 ? IndexRange{8, 16} : IndexRange{});

        const auto saved = saved_and_opened(scratch, recording);
        check_same_kind(saved->info, recording.info);
        REQUIRE((contents_of(*saved) == contents_of(recording)));
    }
}

TEST_CASE("saved samples of two bits are plain SigMF to a program that knows no more") {
    const Scratch scratch;
    std::string frames;
    for (std::uint32_t i = 0; i < 80; ++i)
        frames += VdifFrame{.number = i / 2, .thread = i % 2, .payload = random_bytes(8000, i), .bits = 2}.bytes();
    const auto recording = open_dated(scratch, frames, {.files = {}, .sample_rate_hz = 3.2e6});
    const auto saved = saved_and_opened(scratch, *recording);
    CHECK((contents_of(*saved) == contents_of(*recording)));
    std::string part(300'001, '\0');
    CHECK(saved->read({12'345, {1}, {std::as_writable_bytes(std::span(part))}}).empty());
    CHECK((part == contents_of(*recording).bytes[1].substr(12'345, part.size())));

    const std::string metadata = read_file(scratch / "saved.1.sigmf-meta");
    const auto with = [&](const std::string& old, const std::string& replacement) {
        return scratch.open("saved.1.sigmf-meta",
                            std::string(metadata).replace(metadata.find(old), old.size(), replacement));
    };
    const Samples plain = first_samples(*with("ozma:layout", "other:key"), 1, 1000);
    const Samples wanted = first_samples(*recording, 1, 1000);
    for (std::size_t i = 0; i < wanted.size(); ++i)
        REQUIRE(plain.at(i).real() * 128 / 19 == Approx(wanted[i].real()).epsilon(1e-3));

    CHECK_REFUSED(with("\"channel_groups\":2", "\"channel_groups\":3"), "does not fit the samples");
    CHECK_REFUSED(with("\"bits\":2", "\"bits\":\"two\""), "is damaged");
    CHECK_REFUSED(with("\"lost_bytes\":[]", "\"lost_bytes\":[[2,0,8]]"), "out of order");
}

TEST_CASE("saved spectra open with the same values, frequencies and times") {
    const Format format = GENERATE(Format::fil, Format::tim);
    for (unsigned seed = 0; seed < 24; ++seed) {
        INFO(name_of(formats(), format) << ", seed " << seed);
        const Scratch scratch;
        const auto recording = open_dated(scratch, random_example(format, seed).bytes);
        const auto saved = saved_and_opened(scratch, *recording);
        CHECK(saved->info.format == format);
        CHECK((saved->info.bits() == 32) == (recording->info.bits() == 32));
        check_same_spectra(*saved, *recording);
    }
}

TEST_CASE("saved spectra keep uneven channels, and lost ones are blank") {
    const Scratch scratch;
    const int channels = GENERATE(64, 1024);
    std::string table = fil_word("FREQUENCY_START");
    for (int channel = 0; channel < channels; ++channel)
        table += fil_word("fchannel") + bytes_of(1500.0 - 0.25 * channel - (channel >= channels / 2 ? 30 : 0));
    const auto recording =
        open_dated(scratch, fil_header({{"nchans", channels}, {"nbits", 8}}, {}, table + fil_word("FREQUENCY_END")) +
                                random_bytes(614400));
    REQUIRE(recording->info.channel_groups == 2);
    check_same_spectra(*saved_and_opened(scratch, *recording), *recording);

    const Samples values = first_samples(*saved_and_opened(scratch, WithLoss(*recording, {300, 302})), 40, 400);
    const Samples wanted = first_samples(*recording, 40, 400);
    for (std::size_t i = 0; i < wanted.size(); ++i)
        if (i < 300 || i >= 302)
            REQUIRE(values.at(i) == wanted[i]);
        else
            REQUIRE((channels == 64 ? std::isnan(values.at(i).real()) : values.at(i) == 0.0F));
}

TEST_CASE("samples that cannot be saved leave no file") {
    const Scratch scratch;
    const Example example = random_example(Format::cu8, 1);
    const auto recording = open_dated(scratch, example.bytes, example.settings);
    scratch.write("out/a.sigmf-meta/in-the-way", "");
    CHECK_THROWS(save_samples(*recording, scratch / "out/a"));
    CHECK(std::distance(std::filesystem::directory_iterator(scratch / "out"), {}) == 1);
}

} // namespace
} // namespace ozma::test
