#include "pipeline/input/filterbank/h5.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/filterbank/h5_chunks.hpp"
#include "pipeline/input/filterbank/packed_spectra.hpp"
#include "pipeline/input/hdf5_access.hpp"

#include <H5Cpp.h>
#include <fmt/core.h>

#include <list>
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

// Of the types that need no conversion by the library.
std::optional<PackedSpectra::Packing> packing_of(const H5::DataType& type) {
    using Type = H5::PredType;
    const auto is_any = [&](const auto&... types) { return (... || (type == types)); };
    const bool is_float = is_any(Type::IEEE_F32LE);
    const bool is_signed = is_any(Type::STD_I8LE, Type::STD_I8BE, Type::STD_I16LE);
    if (!is_float && !is_signed && !is_any(Type::STD_U8LE, Type::STD_U8BE, Type::STD_U16LE))
        return std::nullopt;
    return PackedSpectra::Packing{static_cast<unsigned>(8 * type.getSize()), is_float, is_signed};
}

// What the files of a recording share.
struct OpenData {
    std::list<std::pair<std::filesystem::path, H5::DataSet>> newest_first; // each keeps its file open
    ChunkMemory memory;
};

// Values that lie end to end are read as those of a .fil are, and the usual chunks by a ChunkReader. The library reads
// all else.
class H5Spectra final : public SpectraFile {
public:
    H5Spectra(File file, std::shared_ptr<OpenData> open)
        : SpectraFile(file.path()), file_(std::move(file)), open_(std::move(open)) {
        guarded("cannot be opened as HDF5; it is cut short or damaged", [&] { describe(); });
    }

    void read(const Slab& slab, std::span<float> floats) const override {
        if (contiguous_)
            return contiguous_->read(file_, data_offset_, slab, floats);
        const std::string failure = damaged_in(slab.first_spectrum, slab.spectra);
        if (!chunks_)
            return guarded(failure, [&] { read_through_library(slab, floats); });
        if (!floats.empty() && !chunks_->read(slab, floats))
            throw InputError(path, failure);
    }

    void read_packed(const Slab& slab, std::span<std::byte> bytes) const override {
        contiguous_.value().read_packed(file_, data_offset_, slab, bytes);
    }

    [[nodiscard]] std::uint64_t buffer_bytes(std::size_t channels) const override {
        return chunks_ ? chunks_->buffer_bytes(channels) : (chunk_bytes_ > 0 ? cache_bytes + 2 * chunk_bytes_ : 0);
    }

private:
    static constexpr std::size_t cache_bytes = std::size_t{64} << 20; // the library's: a chunk may serve several tiles

    static std::string damaged_in(std::uint64_t first_spectrum, std::uint64_t spectra) {
        return fmt::format("is damaged in spectra {} to {}", first_spectrum, first_spectrum + spectra - 1);
    }

    void read_through_library(const Slab& slab, std::span<float> floats) const {
        const H5::DataSet& data = dataset();
        const Shape start{slab.first_spectrum, slab.product, slab.first_channel};
        const Shape count{slab.spectra, 1, slab.channels};
        const H5::DataSpace stored = data.getSpace();
        stored.selectHyperslab(H5S_SELECT_SET, count.data(), start.data());
        chunk_bytes = chunk_bytes_;
        data.read(floats.data(), H5::PredType::NATIVE_FLOAT, H5::DataSpace(3, count.data()), stored);
    }

    // The library finds a chunk's address by going through all the chunks before it. Where that would take longer than
    // copying the chunk, the library reads it.
    [[nodiscard]] StoredChunk fetch(const ChunkShape& first, bool by_address) const {
        constexpr std::size_t most_growth = 4; // by the headers of the smallest blocks
        const auto require = [](bool is_sound) {
            if (!is_sound)
                throw H5::DataSetIException();
        };
        const Shape start{first[0], first[1], first[2]};
        StoredChunk chunk;
        guarded(damaged_in(first[0], 1), [&] {
            const hid_t data = dataset().getId();
            hsize_t size = 0;
            haddr_t address = HADDR_UNDEF;
            const bool is_copied = !by_address && H5Dget_chunk_storage_size(data, start.data(), &size) >= 0 && size > 0;
            require(is_copied ||
                    H5Dget_chunk_info_by_coord(data, start.data(), &chunk.skipped_filters, &address, &size) >= 0);
            require(size <= most_growth * (chunk_bytes_ + 1024) &&
                    (is_copied || size == 0 || (address <= file_.size() && size <= file_.size() - address)));
            chunk.size = size;
            if (!is_copied) {
                chunk.read = [this, address](std::uint64_t offset, std::span<std::byte> to) {
                    file_.read(address + offset, to);
                };
                return;
            }
            std::vector<std::byte> copy(size);
            require(H5Dread_chunk(data, H5P_DEFAULT, start.data(), &chunk.skipped_filters, copy.data()) >= 0);
            chunk.read = [bytes = std::move(copy)](std::uint64_t offset, std::span<std::byte> to) {
                std::ranges::copy(std::span(bytes).subspan(offset, to.size()), to.begin());
            };
        });
        return chunk;
    }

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

    // A recording of many files keeps few open, and only one whose chunks the library keeps in its cache.
    [[nodiscard]] const H5::DataSet& dataset() const {
        const std::size_t most_open = chunks_ ? 16 : 1;
        auto& open = open_->newest_first;
        for (const auto& [location, data] : open)
            if (location == file_.location())
                return data;
        const H5Z_class2_t filter{H5Z_CLASS_T_VERS, bitshuffle_id, 0,       1,
                                  "bitshuffle",     nullptr,       nullptr, bitshuffle_filter};
        H5Zregister(&filter);
        const H5::FileAccPropList access = unlocked_access();
        access.setCache(0, 12421, cache_bytes, 1);
        const H5::H5File file(file_.location().string(), H5F_ACC_RDONLY, H5::FileCreatPropList::DEFAULT, access);
        if (!file.nameExists("data"))
            throw InputError(path, "is HDF5, but not a filterbank: it has no dataset named 'data'");
        open.emplace_front(file_.location(), file.openDataSet("data"));
        while (open.size() > most_open)
            open.pop_back();
        return open.front().second;
    }

    void describe() {
        const H5::DataSet& data = dataset();
        Shape shape{};
        if (data.getSpace().getSimpleExtentNdims() != 3 ||
            (data.getTypeClass() != H5T_FLOAT && data.getTypeClass() != H5T_INTEGER))
            throw InputError(path, "its 'data' are not numbers by time, product and channel");
        Shape largest{};
        data.getSpace().getSimpleExtentDims(shape.data(), largest.data());

        const std::size_t value_bytes = data.getDataType().getSize();
        const auto bytes_of = [&](const Shape& sizes) {
            return to_double(sizes[0]) * to_double(sizes[1]) * to_double(sizes[2]) * to_double(value_bytes);
        };
        if (bytes_of(shape) > max_compression * to_double(file_.size()))
            throw InputError(path, "claims far more data than it holds; it is damaged, or was never filled");
        const H5::DSetCreatPropList layout = data.getCreatePlist();
        const std::optional<PackedSpectra::Packing> packing = packing_of(data.getDataType());
        if (Shape chunk{}; layout.getLayout() == H5D_CHUNKED && layout.getChunk(3, chunk.data()) == 3) {
            if (bytes_of(chunk) > max_chunk_bytes)
                throw InputError(path, "has chunks over the limit of 512 MiB; rewrite it with h5repack");
            chunk_bytes_ = static_cast<std::size_t>(bytes_of(chunk));
            std::optional<std::vector<ChunkFilter>> filters = check_filters(layout);
            // Going past a chunk takes about as long as copying 64 bytes. Where any axis but the first has no limit,
            // some versions of the library give the wrong chunk's address.
            const bool by_address = 64 * bytes_of(shape) < bytes_of(chunk) * bytes_of(chunk) &&
                                    largest[1] != H5S_UNLIMITED && largest[2] != H5S_UNLIMITED;
            float unwritten_value = 0;
            H5Pget_fill_value(layout.getId(), H5T_NATIVE_FLOAT, &unwritten_value);
            if (packing && filters && chunk_bytes_ > 0 && chunk_bytes_ <= ChunkMemory::most_bytes)
                chunks_.emplace(
                    ChunkReader{{chunk[0], chunk[1], chunk[2]},
                                {.bits = packing->bits, .complex = false, .is_signed = packing->is_signed},
                                std::move(*filters),
                                unwritten_value,
                                [this, by_address](const ChunkShape& first) { return fetch(first, by_address); },
                                open_->memory});
        }

        header.spectra = shape[0];
        header.products = shape[1];
        header.channels = shape[2];
        check_sizes(*this);
        data_offset_ = H5Dget_offset(data.getId());
        if (packing && data_offset_ != HADDR_UNDEF &&
            to_double(data_offset_) + bytes_of(shape) <= to_double(file_.size()))
            packed_format = contiguous_.emplace(header, *packing).narrow_format();
        header.coarse_bins = static_cast<std::uint64_t>(std::clamp(number(data, "nfpc").value_or(0), 0.0, 0x1p40));
        header.zero_in_middle = number(data.openGroup("/"), "zero_in_middle").value_or(1) != 0;
        header.bits = static_cast<unsigned>(8 * value_bytes);
        header.first_mhz = number(data, "fch1");
        header.step_mhz = number(data, "foff").value_or(0);
        start_time = time_from_mjd(number(data, "tstart").value_or(0), 0);
        header.spectrum_s = number(data, "tsamp").value_or(0);
        header.source = {text(data, "source_name"), number(data, "src_raj"), number(data, "src_dej"),
                         static_cast<int>(std::clamp(number(data, "telescope_id").value_or(0), 0.0, 1e9))};
        header.source.time_frame = time_frame_of(number(data, "barycentric"), number(data, "pulsarcentric"));
    }

    // Returns them if a ChunkReader can undo them.
    [[nodiscard]] std::optional<std::vector<ChunkFilter>> check_filters(const H5::DSetCreatPropList& layout) const {
        using Kind = ChunkFilter::Kind;
        std::vector<ChunkFilter> filters;
        unsigned options = 0; // the only one leaves the chunks at the edges unfiltered
        bool are_usual = H5Pget_chunk_opts(layout.getId(), &options) >= 0 && options == 0;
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
            are_usual = are_usual && (filters.empty() || filters.back().keeps_size());
            if (id == bitshuffle_id)
                filters.push_back({Kind::bitshuffle, settings[2], settings[3], compression});
            else if (id == H5Z_FILTER_SHUFFLE || id == H5Z_FILTER_DEFLATE)
                filters.push_back({id == H5Z_FILTER_SHUFFLE ? Kind::shuffle : Kind::deflate, settings[0]});
            else
                are_usual = false;
        }
        return are_usual ? std::optional(filters) : std::nullopt;
    }

    File file_;
    std::shared_ptr<OpenData> open_;
    std::size_t chunk_bytes_ = 0;
    std::optional<ChunkReader> chunks_;
    std::optional<PackedSpectra> contiguous_;
    std::uint64_t data_offset_ = 0; // of those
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
    for (File& file : files)
        parts.push_back(std::make_unique<H5Spectra>(std::move(file), open));
    return join_spectra(std::move(parts), {}, settings);
}

} // namespace ozma
