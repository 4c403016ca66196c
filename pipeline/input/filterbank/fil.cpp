#include "pipeline/input/filterbank/fil.hpp"

#include "pipeline/input/file_sequence.hpp"
#include "pipeline/input/filterbank/filterbank.hpp"
#include "pipeline/input/page_buffer.hpp"
#include "pipeline/input/unpacker.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <map>

namespace ozma {
namespace {

constexpr std::size_t max_header_bytes = 65536;
constexpr std::string_view header_start("\x0C\0\0\0HEADER_START", 16);

// Values have no type or length of their own, so every keyword has to be known.
constexpr std::string_view integer_keywords = " telescope_id machine_id data_type nchans nbits nifs nbeams ibeam "
                                              "barycentric pulsarcentric nsamples nfpc nbins ";
constexpr std::string_view real_keywords =
    " fch1 foff tstart tsamp src_raj src_dej az_start za_start refdm period header_tobs gal_l gal_b ";

// The header's keywords and values.
class Keywords {
public:
    explicit Keywords(const File& file) : file_(file), text_(file.text(0, max_header_bytes)) {
        if (!text_.starts_with(header_start))
            throw InputError(file.path(), "does not start with HEADER_START, as a SIGPROC filterbank does");
        for (std::string name = next_text(); name != "HEADER_END"; name = next_text()) {
            if (integer_keywords.find(" " + name + " ") != std::string_view::npos)
                numbers_[name] = next<std::int32_t>();
            else if (real_keywords.find(" " + name + " ") != std::string_view::npos)
                numbers_[name] = next<double>();
            else if (name == "signed")
                numbers_[name] = next<std::int8_t>();
            else if (name == "source_name")
                source_name = trimmed(next_text());
            else if (name == "rawdatafile")
                next_text();
            else
                throw InputError(file.path(),
                                 fmt::format("its header has the keyword '{:.40}', which is not supported", name));
        }
    }

    [[nodiscard]] std::optional<double> number(const std::string& name) const {
        const auto found = numbers_.find(name);
        return found != numbers_.end() && std::isfinite(found->second) ? std::optional(found->second) : std::nullopt;
    }
    [[nodiscard]] std::uint32_t count(const std::string& name, std::uint32_t usual = 0) const {
        const double value = number(name).value_or(usual);
        if (value < 0)
            throw InputError(file_.path(), fmt::format("{} is {}, which is not a count", name, value));
        return static_cast<std::uint32_t>(value);
    }

    std::size_t bytes = header_start.size();
    std::string source_name;

private:
    std::string_view next_bytes(std::size_t count) {
        if (count > text_.size() - bytes)
            throw InputError(file_.path(), text_.size() < max_header_bytes
                                               ? "ends within its header, or that is damaged"
                                               : "its header is damaged, or over 64 KiB");
        bytes += count;
        return std::string_view(text_).substr(bytes - count, count);
    }
    template <typename T>
    T next() {
        return number_at<T>(next_bytes(sizeof(T)), 0);
    }
    std::string next_text() { return std::string(next_bytes(next<std::uint32_t>())); }

    const File& file_;
    std::string text_;
    std::map<std::string, double> numbers_;
};

// From ddmmss.s, written as one number.
std::optional<double> unpack_angle(std::optional<double> packed) {
    if (!packed)
        return std::nullopt;
    const double size = std::abs(*packed);
    return std::copysign(
        std::floor(size / 1e4) + std::floor(std::fmod(size, 1e4) / 100) / 60 + std::fmod(size, 100) / 3600, *packed);
}

FilterbankHeader header_of(const Keywords& keywords) {
    FilterbankHeader header;
    header.products = keywords.count("nifs", 1);
    header.channels = keywords.count("nchans");
    header.coarse_bins = keywords.count("nfpc");
    header.bits = keywords.count("nbits");
    header.first_mhz = keywords.number("fch1");
    header.step_mhz = keywords.number("foff").value_or(0);
    header.start_mjd = keywords.number("tstart").value_or(0);
    header.spectrum_s = keywords.number("tsamp").value_or(0);
    header.source = {keywords.source_name, unpack_angle(keywords.number("src_raj")),
                     unpack_angle(keywords.number("src_dej")),
                     static_cast<int>(keywords.number("telescope_id").value_or(0))};
    return header;
}

class Fil final : public Filterbank {
public:
    explicit Fil(File file) : file_(std::move(file)) {
        const Keywords keywords(file_);
        header_ = header_of(keywords);
        check_sizes(file_.path(), header_);
        if (!std::has_single_bit(header_.bits) || header_.bits > 32)
            throw InputError(file_.path(), fmt::format("nbits is {}, not 1, 2, 4, 8, 16 or 32", header_.bits));
        if (keywords.count("data_type", 1) > 1)
            throw InputError(file_.path(),
                             fmt::format("has data_type {}, which is not a filterbank", keywords.count("data_type")));

        unpacker_.emplace(
            fft::SampleFormat{.bits = header_.bits,
                              .complex = false,
                              .is_signed = header_.bits >= 8 && keywords.number("signed").value_or(0) != 0,
                              .levels = {0, 1, 2, 3}});
        data_offset_ = keywords.bytes;
        row_values_ = header_.products * header_.channels;
        const std::uint64_t data_bits = 8 * (file_.size() - data_offset_);
        header_.spectra = data_bits / (row_values_ * header_.bits);
        if (const std::uint64_t spare = data_bits % (row_values_ * header_.bits) / 8; spare > 0)
            info.warnings.push_back(cut_warning(file_, "spectrum", spare));
        describe(file_.path(), header_);
    }

private:
    // Short rows are read many at a time, with what lies between the wanted parts.
    void read_slab(const Slab& slab, std::span<float> floats) const override {
        constexpr std::size_t piece_values = 65536;
        const std::size_t piece_rows = std::max<std::size_t>(1, piece_values / row_values_);
        const auto bytes_for = [&](std::size_t values) { return (values * header_.bits + 7) / 8; };
        PageBuffer piece(bytes_for((piece_rows - 1) * row_values_ + slab.channels) + 1);
        for (std::size_t row = 0; row < slab.spectra; row += piece_rows) {
            const std::size_t rows = std::min(piece_rows, slab.spectra - row);
            const std::uint64_t first_bit =
                ((slab.first_spectrum + row) * row_values_ + slab.product * header_.channels + slab.first_channel) *
                header_.bits;
            const std::size_t lead = first_bit % 8 / header_.bits;
            file_.read(data_offset_ + first_bit / 8,
                       piece.bytes().first(bytes_for(lead + (rows - 1) * row_values_ + slab.channels)));
            for (std::size_t i = 0; i < rows; ++i)
                unpacker_->unpack(piece.bytes(), lead + i * row_values_, 1,
                                  floats.subspan((row + i) * slab.channels, slab.channels));
        }
    }

    File file_;
    FilterbankHeader header_;
    std::optional<Unpacker> unpacker_;
    std::uint64_t data_offset_ = 0;
    std::uint64_t row_values_ = 0;
};

} // namespace

bool is_fil(const File& file) {
    return file.text(0, header_start.size()) == header_start;
}

std::unique_ptr<Recording> open_fil(std::vector<File> files, const InputSettings& /*settings*/) {
    return std::make_unique<Fil>(only_file(std::move(files), "filterbank files"));
}

} // namespace ozma
