#include "pipeline/input/unpacker.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/writers.hpp"

#include <H5Cpp.h>

#include <random>

namespace ozma::test {
namespace {

using Extent = std::array<hsize_t, 3>;

enum class Filters : std::uint8_t { contiguous, none, shuffle, deflate, shuffle_deflate, checksum, lz4, zstandard };

// Whole numbers below 128, [spectrum][product][channel], in two coarse channels. The last spectra are never written.
struct ChunkedFile {
    static constexpr float unwritten = 7;

    Extent shape;
    Extent chunk;
    hsize_t written_spectra;
    std::vector<float> values;

    void write(const std::filesystem::path& path, const H5::PredType& type, Filters filters) const {
        if (H5Zfilter_avail(32008) > 0) // Ozma's only decodes
            H5Zunregister(32008);
        const H5::DSetCreatPropList layout;
        layout.setFillValue(H5::PredType::NATIVE_FLOAT, &unwritten);
        if (filters != Filters::contiguous)
            layout.setChunk(3, chunk.data());
        if (filters == Filters::shuffle || filters == Filters::shuffle_deflate)
            layout.setShuffle();
        if (filters == Filters::deflate || filters == Filters::shuffle_deflate)
            layout.setDeflate(1);
        if (filters == Filters::checksum)
            layout.setFletcher32();
        const BlockCompression compression =
            filters == Filters::lz4 ? BlockCompression::lz4 : BlockCompression::zstandard;
        const std::array settings{0U, 3U, static_cast<unsigned>(type.getSize()), 0U,
                                  static_cast<unsigned>(compression)};
        if (filters >= Filters::lz4)
            layout.setFilter(32008, H5Z_FLAG_OPTIONAL, settings.size(), settings.data());
        const H5::H5File file(path.string(), H5F_ACC_TRUNC);
        const H5::DataSet data = file.createDataSet("data", type, H5::DataSpace(3, shape.data()), layout);
        for (const auto& [key, value] : {std::pair("foff", 1e-6), {"tsamp", 1}, {"nfpc", shape[2] / 2}})
            data.createAttribute(key, H5::PredType::NATIVE_DOUBLE, {}).write(H5::PredType::NATIVE_DOUBLE, &value);
        if (filters >= Filters::lz4)
            return write_bitshuffled(data, type, compression);
        const H5::DataSpace written = data.getSpace();
        written.selectHyperslab(H5S_SELECT_SET, Extent{written_spectra, shape[1], shape[2]}.data(), Extent{}.data());
        data.write(values.data(), H5::PredType::NATIVE_FLOAT, written, written);
    }

    // Every third chunk skips the filter, as one does that it cannot shrink.
    void write_bitshuffled(const H5::DataSet& data, const H5::PredType& type, BlockCompression compression) const {
        std::size_t count = 0;
        for (Extent at{}; at[0] < written_spectra; at[0] += chunk[0])
            for (at[1] = 0; at[1] < shape[1]; at[1] += chunk[1])
                for (at[2] = 0; at[2] < shape[2]; at[2] += chunk[2]) {
                    const std::size_t size = chunk[0] * chunk[1] * chunk[2];
                    std::vector<float> own(2 * size); // with room for doubles
                    for (std::size_t i = 0; i < size; ++i)
                        own[i] = value_at(at[0] + i / chunk[2] / chunk[1], at[1] + i / chunk[2] % chunk[1],
                                          at[2] + i % chunk[2]);
                    H5::PredType::NATIVE_FLOAT.convert(type, size, own.data(), nullptr);
                    const std::string plain = bytes_of(own).substr(0, size * type.getSize());
                    const bool skips = ++count % 3 == 0;
                    const std::string stored = skips ? plain : bitshuffled(plain, type.getSize(), 512, compression);
                    H5Dwrite_chunk(data.getId(), H5P_DEFAULT, skips ? 1 : 0, at.data(), stored.size(), stored.data());
                }
    }

    [[nodiscard]] float value_at(hsize_t spectrum, hsize_t product, hsize_t channel) const {
        return spectrum < written_spectra && product < shape[1] && channel < shape[2]
                   ? values[(spectrum * shape[1] + product) * shape[2] + channel]
                   : unwritten;
    }
};

TEST_CASE("HDF5 reads the same in any chunks, filters and types, on any threads") {
    const unsigned seed = GENERATE(range(0U, 96U));
    std::mt19937 random(seed);
    const auto between = [&](hsize_t low, hsize_t high) { return low + random() % (high - low + 1); };
    const bool is_large = seed % 11 == 0; // enough for several threads
    const hsize_t bins = is_large ? between(30000, 50000) : between(64, 700);
    ChunkedFile file{{between(is_large ? 20 : 1, 24), between(1, 2), 2 * bins}, {}, 0, {}};
    file.chunk = {between(0, 1) == 0 ? 1 : between(1, file.shape[0]), between(1, file.shape[1]),
                  between(0, 1) == 0 ? bins : between(bins / 20, 2 * bins)};
    file.written_spectra = between(file.shape[0] / 2 + 1, file.shape[0]);
    file.values.resize(file.shape[0] * file.shape[1] * file.shape[2]);
    std::ranges::generate(file.values, [&] { return static_cast<float>(random() % 128); });
    const std::array types{&H5::PredType::IEEE_F32LE, &H5::PredType::STD_U8LE,  &H5::PredType::IEEE_F32LE,
                           &H5::PredType::STD_I16LE,  &H5::PredType::STD_U16BE, &H5::PredType::IEEE_F64LE};
    const Scratch scratch;
    file.write(scratch / "a.h5", *types.at(seed / 8 % types.size()), static_cast<Filters>(seed % 8));

    INFO("seed " << seed);
    const std::unique_ptr<Recording> floats = open_recording({{scratch / "a.h5"}});
    const std::unique_ptr<Recording> packed = floats->packed();
    CHECK((packed != nullptr) == (seed % 8 == 0 && file.shape[1] == 1 && (seed / 8 % 6 == 1 || seed / 8 % 6 == 3)));
    for (int turn = 0; turn < 4; ++turn) {
        const Recording& recording = packed && turn % 2 == 1 ? *packed : *floats;
        const hsize_t first = turn == 0 ? 0 : between(0, file.shape[0] - 1);
        const hsize_t spectra = turn == 0 ? file.shape[0] : between(1, file.shape[0] - first);
        const std::size_t group = between(0, 1);
        std::vector<std::byte> bytes(recording.info.group_bytes(spectra));
        CHECK(recording.read({recording.info.group_bytes(first), {group}, {bytes}, between(1, 4)}).empty());
        std::vector<float> found(spectra * bins);
        Unpacker(recording.info.sample_format).unpack(bytes, 0, 1, found);
        std::vector<float> expected(found.size());
        for (std::size_t i = 0; i < expected.size(); ++i)
            for (hsize_t product = 0; product < file.shape[1]; ++product)
                expected[i] += file.value_at(first + i / bins, product, group * bins + i % bins);
        REQUIRE((found == expected));
    }
}

} // namespace
} // namespace ozma::test
