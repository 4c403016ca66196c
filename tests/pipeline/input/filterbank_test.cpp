#include "pipeline/input/filterbank/bitshuffle.hpp"
#include "pipeline/stream/axes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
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
    const auto planes = [](std::int32_t channels, std::int32_t telescope, double step_mhz) {
        return open_as_filterbank(fil_header({{"nchans", channels}, {"telescope_id", telescope}}, {{"foff", step_mhz}}))
            ->info.planes;
    };
    CHECK(planes(65536, 6, -187.5 / 65536) == 64);
    CHECK(planes(65536, 4, -187.5 / 65536) == 1);
    CHECK(planes(64 << 20, 0, 1e-6) == 64);
    CHECK(planes(3000000, 0, 1e-6) == 3);
}

TEST_CASE("impossible .fil headers are refused") {
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 0}})), "nchans is 0");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", -5}})), "not a count");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 2147483647}})), "cannot be cut");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 4}, {"nbits", 3}})), "nbits is 3");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 4}, {"nifs", 1000000}})), "nifs is 1000000");
    CHECK_REFUSED(open_as_filterbank(fil_header({{"nchans", 4}, {"colour", 1}})), "keyword 'colour'");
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
        const bool lz4 = seed % 3 != 0;
        std::string elements = random_bytes(element_bytes * (1 + random() % 3000), seed);
        for (char& byte : elements) // so that there are matches
            byte = static_cast<char>(byte & seed);
        const std::string stored = bitshuffled(elements, element_bytes, block, lz4);
        std::string chunk(elements.size(), '\0');
        const auto decode = [&](std::string_view bytes) {
            return decode_bitshuffle(std::as_bytes(std::span(bytes)), lz4, element_bytes, block,
                                     std::as_writable_bytes(std::span(chunk)));
        };
        REQUIRE(decode(stored));
        REQUIRE(chunk == elements);
        REQUIRE_FALSE(decode(stored.substr(0, random() % stored.size())));
    }
}

enum class Storage : std::uint8_t { plain, gzip, bitshuffle, damaged, unknown_filter };

// Five spectra of two coarse channels, with the values 0, 1, 2, ...
std::filesystem::path write_h5(const Scratch& scratch, Storage storage) {
    constexpr hsize_t channels = 200;
    const std::array<hsize_t, 3> shape{5, 1, channels};
    const std::array<hsize_t, 3> chunk{1, 1, channels};
    std::vector<float> values(5 * channels);
    std::iota(values.begin(), values.end(), 0);

    if (H5Zfilter_avail(32008) > 0) // Ozma's only decodes
        H5Zunregister(32008);
    const H5::H5File file((scratch / "scan.dat").string(), H5F_ACC_TRUNC);
    const H5::DSetCreatPropList layout;
    const std::array<unsigned, 5> settings{0, 3, 4, 0, 2};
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
        const std::string stored = bitshuffled(bytes_of(values).substr(row * 4 * channels, 4 * channels), 4, 64, true);
        const std::array<hsize_t, 3> start{row, 0, 0};
        H5Dwrite_chunk(data.getId(), H5P_DEFAULT, 0, start.data(),
                       stored.size() - (storage == Storage::damaged ? 9 : 0), stored.data());
    }
    for (const auto& [name, value] :
         {std::pair("fch1", 8400.0), {"foff", 1e-6}, {"tsamp", 2}, {"nfpc", 100}, {"src_raj", 17.2}})
        data.createAttribute(name, H5::PredType::NATIVE_DOUBLE, {}).write(H5::PredType::NATIVE_DOUBLE, &value);
    const H5::StrType fixed(H5::PredType::C_S1, 12);
    data.createAttribute("source_name", fixed, {}).write(fixed, std::string("Voyager1    "));
    return scratch / "scan.dat";
}

TEST_CASE("Breakthrough Listen HDF5 is read plain, deflated and bitshuffled") {
    const Scratch scratch;
    const auto recording =
        open_recording({{write_h5(scratch, GENERATE(Storage::plain, Storage::gzip, Storage::bitshuffle))}});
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

} // namespace
} // namespace ozma::test
