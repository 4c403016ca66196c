// Properties that hold for every format, on seeded random recordings.
#include "tests/support/catch.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/files.hpp"

#include <random>

namespace ozma::test {
namespace {

constexpr unsigned seeds = 56;

Format any_format() {
    return GENERATE(filter(
        is_built, values({Format::cu8, Format::cs8, Format::cs16, Format::cf32, Format::cs1, Format::ru8, Format::rs8,
                          Format::rs16, Format::rf32, Format::guppi, Format::vdif, Format::mark5b, Format::dada,
                          Format::wav, Format::sigmf, Format::fil, Format::tim, Format::psrfits})));
}

// The name says nothing, so the content has to.
std::unique_ptr<Recording> open_as_round_trip(const Example& example, const std::string& bytes) {
    const Scratch scratch;
    InputSettings settings = example.settings;
    settings.files = {scratch.write("recording.bin", bytes)};
    return open_recording(settings);
}

// Whether each stream is the start of the example's. A lost sample is zero.
bool agrees(const Recording& recording, const Example& example, bool allow_lost) {
    for (std::size_t stream = 0; stream < example.streams.size(); ++stream) {
        const Samples found = first_samples(recording, stream, example.streams[stream].size());
        for (std::size_t i = 0; i < found.size(); ++i)
            if (const auto wanted = example.streams[stream][i];
                std::abs(found[i] - wanted) > 1e-6F * std::abs(wanted) && !(allow_lost && found[i] == 0.0F))
                return false;
    }
    return true;
}

std::size_t streams_of(const RecordingInfo& info) {
    return info.stored_channels() * info.polarizations;
}

TEST_CASE("every format gives back the samples that were written") {
    const Format format = any_format();
    for (unsigned seed = 0; seed < seeds; ++seed) {
        INFO(name_of(formats(), format) << ", seed " << seed);
        const Example example = random_example(format, seed);
        const auto recording = open_as_round_trip(example, example.bytes);
        REQUIRE(recording->info.format == format);
        REQUIRE(streams_of(recording->info) == example.streams.size());
        REQUIRE(recording->info.samples == example.streams[0].size());
        REQUIRE(agrees(*recording, example, false));
    }
}

TEST_CASE("any part of any channel groups reads as it does in the whole") {
    const Format format = any_format();
    std::mt19937 random(1);
    for (unsigned seed = 0; seed < seeds; ++seed) {
        INFO(name_of(formats(), format) << ", seed " << seed);
        const Example example = random_example(format, seed);
        const auto recording = open_as_round_trip(example, example.bytes);
        const RecordingInfo& info = recording->info;
        const std::size_t first =
            random() % info.samples / (info.step_bits() % 8 == 0 ? 1 : 8) * (info.step_bits() % 8 == 0 ? 1 : 8);
        const std::size_t offset = info.group_bytes(first);
        const std::size_t size = info.group_bytes(1 + random() % (info.samples - first));

        ReadRequest request{offset, {}, {}};
        std::vector<std::vector<std::byte>> parts(info.channel_groups, std::vector<std::byte>(size));
        for (std::size_t channel_group = seed % info.channel_groups; channel_group < info.channel_groups;
             channel_group += 2) {
            request.channel_groups.push_back(channel_group);
            request.buffers.emplace_back(parts[channel_group]);
        }
        REQUIRE(recording->read(request).empty());
        for (const std::size_t channel_group : request.channel_groups) {
            std::vector<std::byte> whole(info.group_bytes(info.samples));
            REQUIRE(recording->read({0, {channel_group}, {whole}}).empty());
            REQUIRE(std::ranges::equal(parts[channel_group], std::span(whole).subspan(offset, size)));
        }
    }
}

TEST_CASE("a file that is cut anywhere is refused, or gives the start of its samples") {
    const Format format = any_format();
    std::mt19937 random(2);
    std::size_t opened = 0;
    for (unsigned seed = 0; seed < seeds; ++seed) {
        INFO(name_of(formats(), format) << ", seed " << seed);
        const Example example = random_example(format, seed);
        const std::string cut = example.bytes.substr(0, random() % example.bytes.size());
        std::unique_ptr<Recording> recording;
        if (error_of<InputError>([&] { recording = open_as_round_trip(example, cut); }) != "no error" ||
            streams_of(recording->info) < example.streams.size())
            continue; // VDIF's later threads may be cut off altogether
        ++opened;
        REQUIRE(recording->info.samples <= example.streams[0].size());
        REQUIRE(agrees(*recording, example, format == Format::vdif));
    }
    CHECK(opened > 0);
}

} // namespace
} // namespace ozma::test
