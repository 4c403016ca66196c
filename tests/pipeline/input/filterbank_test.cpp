#include "pipeline/input/filterbank/bitshuffle.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stream/axes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/writers.hpp"

#include <H5Cpp.h>

#include <numeric>
#include <random>

namespace ozma::test {
namespace {

std::unique_ptr<Recording> open_as_filterbank(const std::string& bytes) {
    return Scratch().open("scan.fil", bytes);
}

TEST_CASE("a .fil header gives frequencies, times and the source") {
    const auto recording = open_as_filterbank(fil_header({{"nchans", 3}, {"telescope_id", 4}}, {{"fch1", 1465},
                                                                                                {"foff", -1},
                                                                                                {"tstart", 60000.5},
                                                                                                {"tsamp", 0.25},
                                                                                                {"src_raj", 33259.4},
                                                                                                {"src_dej", -3000}}) +
                                              std::string(26, '\0'));
    const RecordingInfo& info = recording->info;
    const Axes axes(info, 1);
    CHECK(axes.frequency_hz(0, 0) == 1465e6);
    CHECK(axes.frequency_hz(0, 2) == 1463e6);
    CHECK(axes.center_time_s(1) == 0.375);
    CHECK(format_time(info.start_time.value()) == "2023-02-25T12:00:00.000000000Z");
    CHECK(info.source.name == "B0329+54");
    CHECK(info.source.ra_hours.value() == Approx(3 + 32 / 60.0 + 59.4 / 3600));
    CHECK(info.source.dec_degrees == -0.5);
    CHECK_CONTAINS(info.warnings.at(0), "ends within a spectrum");
}

TEST_CASE("polarization products are reduced to total power") {
    const auto total = [](const std::vector<float>& products) {
        return first_spectrum(
                   *open_as_filterbank(fil_header({{"nchans", 1}, {"nifs", static_cast<int>(products.size())}}) +
                                       bytes_of(products)),
                   1)
            .at(0);
    };
    CHECK(total({3, 4}) == 7);
    CHECK(total({3, 4, -1, 1}) == 7);
    CHECK(total({7, -1, -1, 1}) == 7);
}

TEST_CASE("wide filterbanks are cut into coarse channels") {
    const auto channel_groups = [](std::int32_t channels, std::int32_t telescope, double step_mhz) {
        return open_as_filterbank(fil_header({{"nchans", channels}, {"telescope_id", telescope}}, {{"foff", step_mhz}}))
            ->info.channel_groups;
    };
    CHECK(channel_groups(65536, 6, -187.5 / 65536) == 64);
    CHECK(channel_groups(65536, 4, -187.5 / 65536) == 1);
    CHECK(channel_groups(64 << 20, 0, 1e-6) == 64);
    CHECK(channel_groups(3000000, 0, 1e-6) == 3);
}

TEST_CASE("impossible .fil headers are refused") {
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 0}})), "nchans is 0");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", -5}})), "not a count");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 2147483647}})), "cannot be cut");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 4}, {"nbits", 3}})), "nbits is 3");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 4}, {"nifs", 1000000}})), "nifs is 1000000");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 4}, {"data_type", 3}})), "data_type 3");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 4}}, {{"foff", 0}})), "foff");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 4}}).substr(0, 60)), "ends within its header");
    CHECK_REFUSED(open_as_filterbank(fil_header({}).substr(0, 16) + bytes_of(0x7FFFFFFF) + std::string(99999, 'x')),
                  "damaged");
}

TEST_CASE("bitshuffle chunks round-trip, and cut ones are noticed") {
    std::mt19937 random(1);
    for (unsigned seed = 0; seed < 100; ++seed) {
        const std::size_t element_bytes = std::size_t{1} << random() % 4;
        const std::size_t block = 8 * (1 + random() % 400);
        const BlockCompression compression =
            std::array{BlockCompression::none, BlockCompression::lz4, BlockCompression::zstandard}.at(seed % 3);
        std::string elements = random_bytes(element_bytes * (1 + random() % 3000), seed);
        for (char& byte : elements) // so that there are matches
            byte = static_cast<char>(byte & seed);
        const std::string stored = bitshuffled(elements, element_bytes, block, compression);
        std::string chunk(elements.size(), '\0');
        const auto decode = [&](std::string_view bytes) {
            return decode_bitshuffle(std::as_bytes(std::span(bytes)), compression, element_bytes, block,
                                     std::as_writable_bytes(std::span(chunk)));
        };
        REQUIRE(decode(stored));
        REQUIRE(chunk == elements);
        REQUIRE_FALSE(decode(stored.substr(0, random() % stored.size())));
    }
}

enum class Storage : std::uint8_t { plain, gzip, bitshuffle, zstandard, damaged, unknown_filter };

// Five spectra of two coarse channels, with the values 0, 1, 2, ...
std::filesystem::path write_h5(const Scratch& scratch, Storage storage, const std::string& name = "scan.dat",
                               double start_mjd = 0) {
    constexpr hsize_t channels = 200;
    const std::array<hsize_t, 3> shape{5, 1, channels};
    const std::array<hsize_t, 3> chunk{1, 1, channels};
    std::vector<float> values(5 * channels);
    std::iota(values.begin(), values.end(), 0);

    if (H5Zfilter_avail(32008) > 0) // Ozma's only decodes
        H5Zunregister(32008);
    const H5::H5File file((scratch / name).string(), H5F_ACC_TRUNC);
    const H5::DSetCreatPropList layout;
    const BlockCompression compression =
        storage == Storage::zstandard ? BlockCompression::zstandard : BlockCompression::lz4;
    const std::array<unsigned, 5> settings{0, 3, 4, 0, static_cast<unsigned>(compression)};
    if (storage != Storage::plain)
        layout.setChunk(3, chunk.data());
    if (storage == Storage::gzip)
        layout.setDeflate(1);
    if (storage > Storage::gzip)
        layout.setFilter(storage == Storage::unknown_filter ? 32123 : 32008, H5Z_FLAG_OPTIONAL, settings.size(),
                         settings.data());
    const H5::DataSet data =
        file.createDataSet("data", H5::PredType::NATIVE_FLOAT, H5::DataSpace(3, shape.data()), layout);
    if (storage <= Storage::gzip)
        data.write(values.data(), H5::PredType::NATIVE_FLOAT);
    for (hsize_t row = 0; row < 5 && storage > Storage::gzip; ++row) {
        const std::string stored =
            bitshuffled(bytes_of(values).substr(row * 4 * channels, 4 * channels), 4, 64, compression);
        const std::array<hsize_t, 3> start{row, 0, 0};
        H5Dwrite_chunk(data.getId(), H5P_DEFAULT, 0, start.data(),
                       stored.size() - (storage == Storage::damaged ? 9 : 0), stored.data());
    }
    for (const auto& [key, value] : {std::pair("fch1", 8400.0),
                                     {"foff", 1e-6},
                                     {"tsamp", 2},
                                     {"nfpc", 100},
                                     {"src_raj", 17.2},
                                     {"tstart", start_mjd}})
        data.createAttribute(key, H5::PredType::NATIVE_DOUBLE, {}).write(H5::PredType::NATIVE_DOUBLE, &value);
    const H5::StrType fixed(H5::PredType::C_S1, 12);
    data.createAttribute("source_name", fixed, {}).write(fixed, std::string("Voyager1    "));
    return scratch / name;
}

TEST_CASE("Breakthrough Listen HDF5 is read plain, deflated and bitshuffled") {
    const Scratch scratch;
    const auto recording = open_recording(
        {{write_h5(scratch, GENERATE(Storage::plain, Storage::gzip, Storage::bitshuffle, Storage::zstandard))}});
    CHECK(recording->info.format == Format::h5);
    CHECK(recording->info.source.name == "Voyager1");
    CHECK(recording->info.source.ra_hours == 17.2);
    CHECK(Axes(recording->info, 1).frequency_hz(1, 3) == Approx(8400e6 + 103).epsilon(1e-14));
    CHECK(first_samples(*recording, 103, 9) == Samples{103, 303, 503, 703, 903});
}

TEST_CASE("HDF5 that cannot be read is refused with the cause") {
    const Scratch scratch;
    CHECK_REFUSED(first_samples(*open_recording({{write_h5(scratch, Storage::damaged)}}), 0, 9),
                  "damaged in spectra 0 to 4");
    CHECK_REFUSED(open_recording({{write_h5(scratch, Storage::unknown_filter)}}), "filter 32123");
    CHECK_REFUSED(scratch.open("cut.h5", read_file(write_h5(scratch, Storage::plain)).substr(0, 3000)), "cut short");
    H5::H5File((scratch / "other.h5").string(), H5F_ACC_TRUNC).close();
    CHECK_REFUSED(open_recording({{scratch / "other.h5"}}), "no dataset named 'data'");
}

TEST_CASE("HDF5 that is too new for the library is not called damaged") {
    const Scratch scratch;
    std::string bytes = read_file(write_h5(scratch, Storage::plain));
    bytes[8] = 99; // the superblock's version
    CHECK_REFUSED(scratch.open("new.h5", bytes), "is in a newer format than this build's HDF5");
    CHECK_CONTAINS(run_ozma(scratch, "report new.h5").err, "is in a newer format");
}

TEST_CASE("consecutive HDF5 files are one recording") {
    const Scratch scratch;
    const auto recording = open_recording({{write_h5(scratch, Storage::bitshuffle, "a.h5", 60000),
                                            write_h5(scratch, Storage::gzip, "b.h5", 60000 + 10.0 / 86400)}});
    CHECK(first_samples(*recording, 103, 99) == Samples{103, 303, 503, 703, 903, 103, 303, 503, 703, 903});
}

TEST_CASE("a .fil header may hold an observatory's own keywords, of any type") {
    const std::string own =
        GENERATE(fil_word("MJD_hour") + bytes_of(5), fil_word("gain") + bytes_of(1.25),
                 fil_word("start_sample") + bytes_of(std::int64_t{12}), fil_word("a_flag"),
                 fil_word("observer") + fil_word("J. Bell"), fil_word("byte") + "\x07",
                 fil_word("remark") + fil_word(""), fil_word("nsamples") + bytes_of(std::int64_t{1}));
    const auto recording =
        open_as_filterbank(fil_header({{"nchans", 2}}, {{"tsamp", 0.5}}, own) + bytes_of(3.0F, 4.0F));
    CHECK(first_spectrum(*recording, 9) == std::vector<float>{3, 4});
    CHECK(recording->info.sample_rate_hz == 2);
}

// The same spectra under a table, with only these of their channels.
std::string with_table(const Dynamic& spectra, std::size_t channels, const std::vector<std::size_t>& kept) {
    const std::string whole = spectra.fil();
    std::string table = fil_word("FREQUENCY_START");
    for (const std::size_t channel : kept)
        table += fil_word("fchannel") + bytes_of(1500 - 2 * static_cast<double>(channel));
    std::string file = fil_header({}, {{"fch1", 0}, {"foff", 0}, {"tsamp", 1e-3}}, table + fil_word("FREQUENCY_END"));
    for (std::size_t at = whole.find("HEADER_END") + 10; at < whole.size(); at += 4 * channels)
        for (const std::size_t channel : kept)
            file += whole.substr(at + 4 * channel, 4);
    return file;
}

TEST_CASE("a table of frequencies may be even, have holes or be out of order") {
    const Dispersed pulse{300, 1000, 4, 25};
    Dynamic spectra(3000, 64);
    spectra.pulse(pulse);
    std::vector<std::size_t> kept(64);
    std::iota(kept.begin(), kept.end(), 0);
    const std::size_t channel_groups = GENERATE(1U, 3U, 61U, 2U);
    if (channel_groups == 2)
        std::rotate(kept.begin(), kept.begin() + 32, kept.end());
    else if (channel_groups > 1)
        kept.erase(kept.begin() + 16, kept.begin() + (channel_groups == 3 ? 32 : 19));
    const auto recording = open_as_filterbank(with_table(spectra, 64, kept));
    REQUIRE(recording->info.channel_groups == channel_groups);
    const Axes axes(recording->info, 1);
    for (std::size_t i = 0; i < kept.size(); ++i)
        CHECK(axes.frequency_hz(i / axes.bins(), i % axes.bins()) ==
              Approx(1500e6 - 2e6 * static_cast<double>(kept[i])).margin(1e-3).epsilon(0));
    CHECK(faults(search_pulses(*recording, {}), {pulse}, spectra.sweep()) == no_faults);
}

TEST_CASE("consecutive .fil files are placed by their start times") {
    const Scratch scratch;
    const auto part = [&](const std::string& name, double start_s, const std::vector<float>& values, double mhz = 1) {
        return scratch.write(
            name, fil_header({{"nchans", 1}}, {{"tstart", 60000 + start_s / 86400}, {"tsamp", 64e-6}, {"fch1", mhz}}) +
                      bytes_of(values));
    };
    const auto first = part("a.fil", 0, {1, 2, 3});
    const auto joined = [&](const std::filesystem::path& next) {
        return first_samples(*open_recording({{first, next}}), 0, 99);
    };
    CHECK(joined(part("on.fil", 3 * 64e-6, {4, 5})) == Samples{1, 2, 3, 4, 5});
    CHECK(joined(part("overlap.fil", 2 * 64e-6, {3, 4})) == Samples{1, 2, 3, 4});
    CHECK(joined(part("late.fil", 5 * 64e-6, {6})) == Samples{1, 2, 3, 0, 0, 6});
    CHECK_CONTAINS(open_recording({{first, scratch / "late.fil"}})->info.warnings.at(0), "2 of 6 spectra are missing");
    CHECK_REFUSED(joined(part("early.fil", -1, {0})), "in order");
    CHECK_REFUSED(joined(part("other.fil", 3 * 64e-6, {4}, 2)), "differs from the first");
    CHECK_REFUSED(joined(part("next scan.fil", 600, {4})), "joins separate scans");
    CHECK_REFUSED(joined(part("beam.fil", 0, {7})), "the same start time");
    CHECK(open_recording({.files = {first, scratch / "beam.fil"}, .start_time = parse_time("2020-01-01")})
              ->info.samples == 4);
}

TEST_CASE("narrow integers can be read packed, from coarse channels and across lost spectra") {
    const int bits = GENERATE(1, 2, 4, 8, 16);
    const Scratch scratch;
    const auto part = [&](const std::string& name, double start_s, unsigned seed) {
        return scratch.write(name, fil_header({{"nchans", 192}, {"nfpc", 64}, {"nbits", bits}},
                                              {{"tsamp", 1}, {"tstart", 60000 + start_s / 86400}}) +
                                       random_bytes(static_cast<std::size_t>(bits) * 10 * 24, seed));
    };
    const auto floats = open_recording({{part("a.fil", 0, 1), part("b.fil", 12, 2)}});
    const std::unique_ptr<Recording> packed = floats->packed();
    REQUIRE(packed);
    std::vector<float> expected(std::size_t{15} * 64);
    std::vector<std::byte> bytes(packed->info.group_bytes(15));
    CHECK(floats->read({floats->info.group_bytes(3), {1}, {std::as_writable_bytes(std::span(expected))}}).size() == 1);
    const std::vector<Gap> gaps = packed->read({packed->info.group_bytes(3), {1}, {bytes}});
    REQUIRE(gaps.size() == 1);
    CHECK(gaps[0].begin == packed->info.group_bytes(7));
    CHECK(gaps[0].end == packed->info.group_bytes(9));
    std::vector<float> found(expected.size());
    Unpacker(packed->info.sample_format).unpack(bytes, 0, 1, found);
    std::ranges::replace_if(
        expected, [](float value) { return std::isnan(value); }, 0);
    CHECK(found == expected);
}

TEST_CASE("a pulse is found across two .fil files, and beside spectra that were lost between them") {
    const Dispersed pulse{300, 1450, 4, 25};
    Dynamic spectra(3000, 32);
    const std::string whole = spectra.pulse(pulse).fil();
    const std::string values = whole.substr(whole.find("HEADER_END") + 10);
    const Scratch scratch;
    const auto part = [&](const std::string& name, std::size_t first, std::size_t end) {
        const double mjd = 60000 + static_cast<double>(first) / 86400e3;
        return scratch.write(
            name, fil_header({{"nchans", 32}}, {{"fch1", 1500}, {"foff", -2}, {"tsamp", 1e-3}, {"tstart", mjd}}) +
                      values.substr(128 * first, 128 * (end - first)));
    };
    const auto recording =
        open_recording({{part("a.fil", 0, 700), part("b.fil", 1100, 1470), part("c.fil", 1470, 3000)}});
    CHECK(faults(search_pulses(*recording, {}), {pulse}, spectra.sweep()) == no_faults);
}

} // namespace
} // namespace ozma::test
