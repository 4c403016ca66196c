// SIGPROC's filterbanks and dedispersed time series.
#include "pipeline/input/filterbank/fil.hpp"

#include "pipeline/input/encoding.hpp"
#include "pipeline/input/file_sequence.hpp"
#include "pipeline/input/filterbank/filterbank.hpp"
#include "pipeline/input/filterbank/packed_spectra.hpp"
#include "pipeline/input/filterbank/sigproc_header.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

namespace ozma {
namespace {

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
        values_.emplace(header, PackedSpectra::Packing{header.bits, header.bits == 32, is_signed});
    }

    void read(const Slab& slab, std::span<float> floats) const override {
        values_->read(file_, keywords_.bytes, slab, floats);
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

} // namespace ozma
