#pragma once

#include "pipeline/core/utc_time.hpp"
#include "pipeline/input/filterbank/header.hpp"
#include "pipeline/input/recording.hpp"

#include <filesystem>
#include <span>
#include <vector>

namespace ozma {

/// Stands in for the channel width of a dedispersed series that states none.
inline constexpr double nominal_series_mhz = 1;

/// One product of some neighbouring channels, over some spectra.
struct Slab {
    std::uint64_t first_spectrum = 0; ///< among those that the file stores
    std::size_t spectra = 0;
    std::size_t product = 0;
    std::uint64_t first_channel = 0;
    std::size_t channels = 0;
    std::size_t threads = 1; ///< that the reading may use
};

/// Stored spectra that follow each other with none lost.
struct SpectraRun {
    std::uint64_t first = 0; ///< among those that the file stores
    std::uint64_t count = 0;
    std::uint64_t place = 0; ///< on the file's time axis, which counts lost spectra too
};

/// One open file of power spectra, in any format. A reader's constructor fills in the fields.
class SpectraFile {
public:
    explicit SpectraFile(std::filesystem::path name) : path(std::move(name)) {}
    SpectraFile(const SpectraFile&) = delete;
    SpectraFile& operator=(const SpectraFile&) = delete;
    virtual ~SpectraFile() = default;

    /// floats: [spectrum][channel]. Threads may call it at once.
    virtual void read(const Slab& slab, std::span<float> floats) const = 0;
    /// The same without unpacking, for a file that has a `packed_format`. Each spectrum's part must be whole bytes.
    virtual void read_packed(const Slab& /*slab*/, std::span<std::byte> /*bytes*/) const {}
    /// The most memory that reading takes besides, in slabs that are `channels` wide. A recording's files share it.
    [[nodiscard]] virtual std::uint64_t buffer_bytes(std::size_t /*channels*/) const { return 0; }

    std::filesystem::path path;
    FilterbankHeader header;
    std::optional<UtcTime> start_time;
    std::vector<double> frequencies_mhz;        ///< each channel's centre; if empty, the header's first and step hold
    std::vector<SpectraRun> runs;               ///< in order; if empty, all spectra are one run
    std::uint64_t block_spectra = 1;            ///< the recorder loses only whole blocks of so many
    std::optional<std::size_t> summed_products; ///< how many, from the first, add up to total power
    std::optional<double> count_size;           ///< as in StoredSpectra
    std::optional<double> channel_dm;
    std::optional<fft::SampleFormat> packed_format; ///< of plain integers, if read_packed() gives them
};

inline constexpr std::uint64_t max_coarse_bins = std::uint64_t{1} << 24;

using SpectraFiles = std::vector<std::unique_ptr<SpectraFile>>;

/// Throws InputError unless the header's sizes are within the limits.
void check_sizes(const SpectraFile& file);

/// One recording of consecutive files, each placed by its start time. Each coarse channel is a channel group.
/// `described` has what the reader has noted so far. Throws InputError.
std::unique_ptr<Recording> join_spectra(SpectraFiles files, RecordingInfo described, const InputSettings& settings);

} // namespace ozma
