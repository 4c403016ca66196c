#include "pipeline/input/filterbank/h5.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/filterbank/bitshuffle.hpp"
#include "pipeline/input/filterbank/filterbank.hpp"
#include "pipeline/input/hdf5_access.hpp"

#include <H5Cpp.h>
#include <fmt/core.h>

#include <utility>

namespace ozma {
namespace {

constexpr H5Z_filter_t bitshuffle_id = 32008;
constexpr double max_chunk_bytes = 0x1p29;
constexpr double max_compression = 2048; // deflate's best is 1032

using Shape = std::array<hsize_t, 3>;

std::size_t chunk_bytes = 0; // of the dataset that is being read, under hold_hdf5()

// settings: two of the version, the element's size, the block's size, the compression.
std::size_t bitshuffle_filter(unsigned flags, std::size_t count, const unsigned* settings, std::size_t stored_bytes,
                              std::size_t* buffer_bytes, void** buffer) noexcept {
    if ((flags & H5Z_FLAG_REVERSE) == 0 || count < 3)
        return 0;
    auto* const chunk = static_cast<std::byte*>(H5allocate_memory(chunk_bytes, false));
    if (chunk == nullptr || !decode_bitshuffle({static_cast<const std::byte*>(*buffer), stored_bytes},
                                               BlockCompression{count > 4 ? settings[4] : 0}, settings[2],
                                               count > 3 ? settings[3] : 0, {chunk, chunk_bytes})) {
        H5free_memory(chunk);
        return 0;
    }
    H5free_memory(std::exchange(*buffer, chunk));
    return *buffer_bytes = chunk_bytes;
}

std::optional<H5::Attribute> single_value(const H5::H5Object& data, const char* name) {
    if (!data.attrExists(name))
        return std::nullopt;
    const H5::Attribute attribute = data.openAttribute(name);
    return attribute.getSpace().getSimpleExtentNpoints() == 1 ? std::optional(attribute) : std::nullopt;
}

std::string text(const H5::H5Object& data, const char* name) {
    std::string value;
    if (const auto attribute = single_value(data, name); attribute && attribute->getTypeClass() == H5T_STRING)
        attribute->read(attribute->getStrType(), value);
    return std::string(trimmed(value));
}

std::optional<double> number(const H5::H5Object& data, const char* name) {
    const auto attribute = single_value(data, name);
    if (!attribute || (attribute->getTypeClass() != H5T_FLOAT && attribute->getTypeClass() != H5T_INTEGER))
        return to_number<double>(text(data, name));
    double value = 0;
    attribute->read(H5::PredType::NATIVE_DOUBLE, &value);
    return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

// Each open dataset has a cache of chunks, so a recording of many files keeps only the one that it read last.
struct OpenData {
    std::filesystem::path location;
    H5::DataSet data; // keeps the file open
};

class H5Spectra final : public SpectraFile {
public:
    H5Spectra(const File& file, std::shared_ptr<OpenData> open)
        : SpectraFile(file.path()), location_(file.location()), open_(std::move(open)) {
        guarded("cannot be opened as HDF5; it is cut short or damaged", [&] { describe(file.size()); });
    }

    void read(const Slab& slab, std::span<float> floats) const override {
        guarded(
            fmt::format("is damaged in spectra {} to {}", slab.first_spectrum, slab.first_spectrum + slab.spectra - 1),
            [&] {
                const H5::DataSet& data = dataset();
                const Shape start{slab.first_spectrum, slab.product, slab.first_channel};
                const Shape count{slab.spectra, 1, slab.channels};
                const H5::DataSpace stored = data.getSpace();
                stored.selectHyperslab(H5S_SELECT_SET, count.data(), start.data());
                chunk_bytes = chunk_bytes_;
                data.read(floats.data(), H5::PredType::NATIVE_FLOAT, H5::DataSpace(3, count.data()), stored);
            });
    }

private:
    template <typename Work>
    void guarded(const std::string& failure, Work work) const {
        const auto held = hold_hdf5();
        watch_hdf5_errors();
        try {
            work();
        } catch (const H5::Exception&) {
            throw InputError(path, excuse_for_hdf5_error().value_or(failure));
        }
    }

    [[nodiscard]] const H5::DataSet& dataset() const {
        if (open_->location == location_)
            return open_->data;
        const H5Z_class2_t filter{H5Z_CLASS_T_VERS, bitshuffle_id, 0,       1,
                                  "bitshuffle",     nullptr,       nullptr, bitshuffle_filter};
        H5Zregister(&filter);
        const H5::FileAccPropList access = unlocked_access();
        access.setCache(0, 12421, std::size_t{64} << 20, 1); // a chunk may serve several tiles
        const H5::H5File file(location_.string(), H5F_ACC_RDONLY, H5::FileCreatPropList::DEFAULT, access);
        if (!file.nameExists("data"))
            throw InputError(path, "is HDF5, but not a filterbank: it has no dataset named 'data'");
        *open_ = {location_, file.openDataSet("data")};
        return open_->data;
    }

    void describe(std::uint64_t file_bytes) {
        const H5::DataSet& data = dataset();
        Shape shape{};
        if (data.getSpace().getSimpleExtentNdims() != 3 ||
            (data.getTypeClass() != H5T_FLOAT && data.getTypeClass() != H5T_INTEGER))
            throw InputError(path, "its 'data' are not numbers by time, product and channel");
        data.getSpace().getSimpleExtentDims(shape.data());

        const std::size_t value_bytes = data.getDataType().getSize();
        const auto bytes_of = [&](const Shape& sizes) {
            return to_double(sizes[0]) * to_double(sizes[1]) * to_double(sizes[2]) * to_double(value_bytes);
        };
        if (bytes_of(shape) > max_compression * to_double(file_bytes))
            throw InputError(path, "claims far more data than it holds; it is damaged, or was never filled");
        const H5::DSetCreatPropList layout = data.getCreatePlist();
        if (Shape chunk{}; layout.getLayout() == H5D_CHUNKED && layout.getChunk(3, chunk.data()) == 3) {
            if (bytes_of(chunk) > max_chunk_bytes)
                throw InputError(path, "has chunks over the limit of 512 MiB; rewrite it with h5repack");
            chunk_bytes_ = static_cast<std::size_t>(bytes_of(chunk));
            check_filters(layout);
        }

        header.spectra = shape[0];
        header.products = shape[1];
        header.channels = shape[2];
        check_sizes(*this);
        header.coarse_bins = static_cast<std::uint64_t>(std::clamp(number(data, "nfpc").value_or(0), 0.0, 0x1p40));
        header.zero_in_middle = number(data.openGroup("/"), "zero_in_middle").value_or(1) != 0;
        header.bits = static_cast<unsigned>(8 * value_bytes);
        header.first_mhz = number(data, "fch1");
        header.step_mhz = number(data, "foff").value_or(0);
        start_time = time_from_mjd(number(data, "tstart").value_or(0), 0);
        header.spectrum_s = number(data, "tsamp").value_or(0);
        header.source = {text(data, "source_name"), number(data, "src_raj"), number(data, "src_dej"),
                         static_cast<int>(std::clamp(number(data, "telescope_id").value_or(0), 0.0, 1e9))};
    }

    void check_filters(const H5::DSetCreatPropList& layout) const {
        for (int index = 0; index < layout.getNfilters(); ++index) {
            std::array<unsigned, 8> settings{};
            std::size_t count = settings.size();
            const H5Z_filter_t id = H5Pget_filter2(layout.getId(), static_cast<unsigned>(index), nullptr, &count,
                                                   settings.data(), 0, nullptr, nullptr);
            const BlockCompression compression{settings[4]};
            const bool is_known = compression == BlockCompression::none || compression == BlockCompression::lz4 ||
                                  compression == BlockCompression::zstandard;
            if (H5Zfilter_avail(id) <= 0 || (id == bitshuffle_id && !is_known))
                throw InputError(path, fmt::format("is compressed with HDF5 filter {} in a way that is not supported; "
                                                   "rewrite it with gzip or bitshuffle",
                                                   id));
        }
    }

    std::filesystem::path location_;
    std::shared_ptr<OpenData> open_;
    std::size_t chunk_bytes_ = 0;
};

} // namespace

bool is_h5(const File& file) {
    return file.text(0, 8) == "\x89HDF\r\n\x1A\n";
}

std::unique_ptr<Recording> open_h5(std::vector<File> files, const InputSettings& settings) {
    const std::shared_ptr<OpenData> open(new OpenData, [](const OpenData* data) {
        const auto held = hold_hdf5();
        delete data;
    });
    SpectraFiles parts;
    for (const File& file : files)
        parts.push_back(std::make_unique<H5Spectra>(file, open));
    return join_spectra(std::move(parts), {}, settings);
}

} // namespace ozma
