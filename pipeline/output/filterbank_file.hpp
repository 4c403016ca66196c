#pragma once

#include "pipeline/input/filterbank/header.hpp"
#include "pipeline/input/settings.hpp"
#include "pipeline/storage/draft_file.hpp"

#include <map>
#include <mutex>

namespace ozma {

/// A source's name as other programs' headers can hold it: short, and in printable ASCII.
std::string plain_name(const Target& source);

/// What a SIGPROC header can say beyond evenly spaced channels of floats.
struct FilExtras {
    unsigned bits = 32;
    bool is_signed = false;
    bool is_series = false; ///< dedispersed
    std::optional<double> series_dm{};
    std::size_t coarse_bins = 0;
    std::vector<double> frequencies_mhz{}; ///< each channel's centre
};

/// The start of a .fil or .tim file with one product.
std::string fil_header_text(const FilterbankHeader& header, const FilExtras& extras = {});

/// A .fil or .h5 file of floats, with one product. It has its whole size from the start, and is zero until written.
class FilterbankFile {
public:
    /// What each write() covers of a spectrum. Narrow pieces must cut all spectra at the same channels.
    enum class Pieces : bool { wide, narrow };

    /// Throws std::system_error, at once if the disk has no room for it.
    FilterbankFile(const std::filesystem::path& path, Format format, const FilterbankHeader& header,
                   Pieces pieces = Pieces::wide);

    /// `values` is [spectrum][channels]. Threads may call it at once.
    void write(std::uint64_t first_spectrum, std::uint64_t first_channel, std::size_t channels,
               std::span<const float> values);
    /// Completes the draft.
    void finish(std::size_t threads);

    [[nodiscard]] DraftFile& draft() { return draft_; }

private:
    [[nodiscard]] std::uint64_t offset_of(std::uint64_t value) const { return data_offset_ + value * sizeof(float); }
    [[nodiscard]] std::uint64_t spectra_in_block_from(std::uint64_t first) const {
        return std::min(block_spectra_, spectra_ - first);
    }

    DraftFile draft_;
    std::uint64_t spectra_;
    std::uint64_t channels_;
    // Narrow pieces would take a call to the system each. So until finish(), a block of spectra lies in its place as
    // [strip of channels][spectrum][channel].
    std::uint64_t block_spectra_;
    std::mutex mutex_;
    std::map<std::uint64_t, std::size_t> strips_; // their widths, by their first channels
    std::uint64_t data_offset_ = 0;
};

} // namespace ozma
