// SIGPROC's filterbanks and dedispersed time series.
#include "pipeline/core/error.hpp"
#include "pipeline/input/encoding.hpp"
#include "pipeline/input/file_sequence.hpp"
#include "pipeline/input/filterbank/filterbank.hpp"
#include "pipeline/input/filterbank/packed_spectra.hpp"
#include "pipeline/input/readers.hpp"
#include "pipeline/input/records.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <set>

namespace ozma {
namespace {

// The keywords and values at the start of a SIGPROC file.
class SigprocHeader {
public:
    // Throws InputError.
    explicit SigprocHeader(const File& file);

    static bool starts(const File& file);

    [[nodiscard]] std::optional<double> number(const std::string& name) const;
    // Throws InputError if it is negative.
    [[nodiscard]] std::uint32_t count(const std::string& name, std::uint32_t usual = 0) const;

    std::size_t bytes = 0;
    std::string source_name;
    std::vector<double> frequencies_mhz; // from its table, if it has one
    std::set<std::string> unknown_keywords;

private:
    std::filesystem::path path_;
    std::map<std::string, double> numbers_;
};

constexpr std::size_t max_header_bytes = std::size_t{2} << 20; // a table takes 20 bytes for each channel
constexpr std::string_view header_start("\x0C\0\0\0HEADER_START", 16);

// A value is stored with no type or length, so those must be known from its keyword.
constexpr std::string_view integer_keywords = " telescope_id machine_id data_type nchans nbits nifs nbeams ibeam "
                                              "barycentric pulsarcentric nfpc nbins ";
constexpr std::string_view real_keywords =
    " fch1 foff tstart tsamp src_raj src_dej az_start za_start refdm period header_tobs gal_l gal_b ";

bool is_among(std::string_view keywords, const std::string& name) {
    return keywords.find(" " + name + " ") != std::string_view::npos;
}

class HeaderText {
public:
    explicit HeaderText(const File& file) : file_(file) {}

    template <typename T>
    T next() {
        return number_at<T>(next_bytes(sizeof(T)), 0);
    }

    std::string next_text() { return std::string(next_bytes(next<std::uint32_t>())); }

    // Passes over a value of unknown length: to the next place that holds a length and then a name of that length.
    void skip_to_keyword() {
        while (!is_at_keyword())
            next_bytes(1);
    }

    [[nodiscard]] bool is_at_keyword() {
        constexpr std::uint32_t longest = 80;
        const std::string_view ahead = peek(sizeof(std::uint32_t) + longest);
        const auto length = number_at<std::uint32_t>(ahead, 0);
        return length >= 2 && sizeof length + length <= ahead.size() &&
               std::ranges::all_of(ahead.substr(sizeof length, length), [](char c) { return c >= ' ' && c <= '~'; });
    }

    std::size_t offset = header_start.size();

private:
    std::string_view peek(std::size_t count) {
        constexpr std::size_t least_read_bytes = 4096;
        if (offset + count > text_.size() && text_.size() < std::min<std::uint64_t>(file_.size(), max_header_bytes))
            text_ = file_.text(0, std::clamp(2 * (offset + count), least_read_bytes, max_header_bytes));
        return std::string_view(text_).substr(offset, count);
    }

    std::string_view next_bytes(std::size_t count) {
        const std::string_view taken = peek(count);
        if (taken.size() < count)
            throw InputError(file_.path(), text_.size() < max_header_bytes
                                               ? "ends within its header, or that is damaged"
                                               : "its header is damaged, or over 2 MiB");
        offset += count;
        return taken;
    }

    const File& file_;
    std::string text_;
};

bool SigprocHeader::starts(const File& file) {
    return file.text(0, header_start.size()) == header_start;
}

SigprocHeader::SigprocHeader(const File& file) : path_(file.path()) {
    if (!starts(file))
        throw InputError(path_, "does not start with HEADER_START, as a SIGPROC file does");
    HeaderText text(file);
    for (std::string name = text.next_text(); name != "HEADER_END"; name = text.next_text()) {
        if (is_among(integer_keywords, name)) {
            numbers_[name] = text.next<std::int32_t>();
        } else if (is_among(real_keywords, name)) {
            numbers_[name] = text.next<double>();
        } else if (name == "signed") {
            numbers_[name] = text.next<std::int8_t>();
            text.skip_to_keyword(); // some write it as a whole integer
        } else if (name == "fchannel") {
            frequencies_mhz.push_back(text.next<double>());
        } else if (name == "source_name") {
            source_name = trimmed(text.next_text());
        } else if (name == "rawdatafile") {
            text.next_text();
        } else {
            if (!is_among(" nsamples FREQUENCY_START FREQUENCY_END ", name)) // nsamples has 4 bytes or 8
                unknown_keywords.insert(name);
            text.skip_to_keyword();
        }
    }
    bytes = text.offset;
}

std::optional<double> SigprocHeader::number(const std::string& name) const {
    const auto found = numbers_.find(name);
    return found != numbers_.end() && std::isfinite(found->second) ? std::optional(found->second) : std::nullopt;
}

std::uint32_t SigprocHeader::count(const std::string& name, std::uint32_t usual) const {
    const double value = number(name).value_or(usual);
    if (value < 0)
        throw InputError(path_, fmt::format("{} is {}, which is not a count", name, value));
    return static_cast<std::uint32_t>(value);
}

constexpr std::uint32_t series_type = 2;

// From ddmmss.s, written as one number.
std::optional<double> unpack_angle(std::optional<double> packed) {
    if (!packed)
        return std::nullopt;
    const double size = std::abs(*packed);
    return std::copysign(
        std::floor(size / 1e4) + std::floor(std::fmod(size, 1e4) / 100) / 60 + std::fmod(size, 100) / 3600, *packed);
}

FilterbankHeader header_of(const SigprocHeader& keywords) {
    FilterbankHeader header;
    header.products = keywords.count("nifs", 1);
    header.channels = keywords.count("nchans", static_cast<std::uint32_t>(keywords.frequencies_mhz.size()));
    header.coarse_bins = keywords.count("nfpc");
    header.bits = keywords.count("nbits");
    header.first_mhz = keywords.number("fch1");
    header.step_mhz = keywords.number("foff").value_or(0);
    header.spectrum_s = keywords.number("tsamp").value_or(0);
    header.source = {keywords.source_name, unpack_angle(keywords.number("src_raj")),
                     unpack_angle(keywords.number("src_dej")),
                     static_cast<int>(keywords.number("telescope_id").value_or(0))};
    header.source.time_frame = time_frame_of(keywords.number("barycentric"), keywords.number("pulsarcentric"));
    return header;
}

class Fil final : public SpectraFile {
public:
    Fil(File file, RecordingInfo& info) : SpectraFile(file.path()), file_(std::move(file)), keywords_(file_) {
        header = header_of(keywords_);
        start_time = time_from_mjd(keywords_.number("tstart").value_or(0), 0);
        const std::uint32_t type = keywords_.count("data_type", 1);
        if (type > series_type)
            throw InputError(path, fmt::format("has data_type {}, which is no filterbank and no time series", type));
        if (type == series_type) { // whose header may still count the channels that were summed
            header.channels = 1;
            header.step_mhz = header.step_mhz != 0 ? header.step_mhz : -nominal_series_mhz;
            header.first_mhz = header.first_mhz > 0 ? header.first_mhz : std::nullopt;
            channel_dm = keywords_.number("refdm");
        } else {
            frequencies_mhz = keywords_.frequencies_mhz;
        }
        check_sizes(*this);
        if (!frequencies_mhz.empty() && frequencies_mhz.size() != header.channels)
            throw InputError(path, fmt::format("has {} channels, but its table lists {} frequencies", header.channels,
                                               frequencies_mhz.size()));
        if (!std::has_single_bit(header.bits) || header.bits > 32)
            throw InputError(path, fmt::format("nbits is {}, not 1, 2, 4, 8, 16 or 32", header.bits));

        const std::uint64_t data_bits = 8 * (file_.size() - keywords_.bytes);
        const std::uint64_t spectrum_bits = header.products * header.channels * header.bits;
        header.spectra = data_bits / spectrum_bits;
        if (const std::uint64_t spare = data_bits % spectrum_bits / 8; spare > 0)
            info.warnings.push_back(cut_warning(file_, "spectrum", spare));
    }

    [[nodiscard]] const SigprocHeader& keywords() const { return keywords_; }

    // To PRESTO, a `signed` of 1 means signed. To SIGPROC it means unsigned, and -1 signed. Values that never come near
    // zero lose nothing by being read as unsigned, and a bright pulse among them does not wrap round.
    [[nodiscard]] bool has_signed_values(const InputSettings& settings, RecordingInfo& info) const {
        if (header.bits == 1 || header.bits == 32)
            return false;
        const double key = header.bits >= 8 ? keywords_.number("signed").value_or(0) : 0;
        const Codes codes(probe_bytes(file_.size() - keywords_.bytes, (header.bits + 7) / 8,
                                      [&](std::uint64_t offset, std::span<std::byte> piece) {
                                          file_.read(keywords_.bytes + offset, piece);
                                      }),
                          header.bits);
        const std::optional<Encoding> evident =
            key > 0 && codes.stay_clear_of_zero() ? Encoding::offset_binary : codes.evident_encoding();
        return settle_encoding(encoding_of(key != 0), evident, settings, info);
    }

    void set_signed(bool is_signed) {
        packed_format =
            values_.emplace(header, PackedSpectra::Packing{header.bits, header.bits == 32, is_signed}).narrow_format();
    }

    void read(const Slab& slab, std::span<float> floats) const override {
        values_->read(file_, keywords_.bytes, slab, floats);
    }

    void read_packed(const Slab& slab, std::span<std::byte> bytes) const override {
        values_->read_packed(file_, keywords_.bytes, slab, bytes);
    }

private:
    File file_;
    SigprocHeader keywords_;
    std::optional<PackedSpectra> values_;
};

} // namespace

bool is_fil(const File& file) {
    return SigprocHeader::starts(file);
}

bool is_tim(const File& file) {
    return is_fil(file) && SigprocHeader(file).number("data_type") == series_type;
}

std::unique_ptr<Recording> open_fil(std::vector<File> files, const InputSettings& settings) {
    RecordingInfo info;
    SpectraFiles parts;
    bool is_signed = false;
    for (File& file : files) {
        auto part = std::make_unique<Fil>(std::move(file), info);
        if (parts.empty())
            is_signed = part->has_signed_values(settings, info);
        if (parts.empty() && !part->keywords().unknown_keywords.empty())
            info.notices.push_back(fmt::format("these words in its header are unknown, and are passed over: {:.300}",
                                               fmt::to_string(fmt::join(part->keywords().unknown_keywords, ", "))));
        part->set_signed(is_signed);
        parts.push_back(std::move(part));
    }
    return join_spectra(std::move(parts), std::move(info), settings);
}

Records fil_records(File file) {
    RecordingInfo ignored;
    const Fil fil(std::move(file), ignored);
    const std::uint64_t spectrum_bits = fil.header.products * fil.header.channels * fil.header.bits;
    const std::size_t spectra = 8 / std::gcd(spectrum_bits, 8U); // that end on a byte
    return {fil.keywords().bytes, spectra * spectrum_bits / 8, spectra};
}

} // namespace ozma
