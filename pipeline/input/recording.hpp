#pragma once

#include "fft/sample_format.hpp"
#include "pipeline/input/settings.hpp"
#include "pipeline/input/target.hpp"

#include <memory>
#include <span>

namespace ozma {

inline constexpr std::size_t max_streams = 65536;

/// Samples that were taken in one go, at one tuning. A capture lasts until the next one's first sample.
struct Capture {
    std::uint64_t first_sample = 0;
    double start_s = 0;   ///< from the recording's start; never before the end of the capture before
    double retune_hz = 0; ///< from the recording's centre frequency
};

/// With `offset` added, noise in one bin of one spectrum scatters like a mean of `gamma_shape` powers.
struct StoredNoise {
    double gamma_shape = 1;
    double offset = 0;
    double bins_per_value = 1; ///< see window.hpp
    bool zero_is_missing = false;
    double faintest_level = 0;      ///< offset included; below this, integers are too coarse for the noise
    double least_steady_signal = 0; ///< offset included; a bin that stays at a lower value was filled in
};

/// Describes a recording of power spectra. Each of its "samples" is a whole spectrum of one coarse channel: `bins`
/// floats of total power.
struct StoredSpectra {
    std::size_t bins = 0;
    double bin_step_hz = 0;
    std::size_t products = 1;           ///< of polarizations, in the file
    bool zero_in_middle = false;        ///< each coarse channel is known to have 0 Hz in its middle bin
    std::optional<StoredNoise> noise{}; ///< if it was measured beforehand
    std::optional<double> count_size{}; ///< what one count is typically worth, where read() scales integers
    std::optional<double> channel_dm{}; ///< the DM that the header says was removed within each channel
};

/// What annotations for a SigMF recording start from.
struct SigmfOrigin {
    std::string metadata;
    std::optional<std::filesystem::path> data_file; ///< if it holds the samples and nothing else
    std::optional<double> frequency_hz;             ///< of the first capture, whatever the user says
    std::uint64_t first_index = 0;                  ///< what the metadata call the first sample
};

/// A recording is a set of channel groups. A channel group is a run of packed samples, [time][channel][polarization],
/// and a stream is one polarization of one channel. Channel c of channel group p is channel p * group_channels + c of
/// the recording.
struct RecordingInfo {
    Format format = Format::cf32;
    fft::SampleFormat sample_format;     ///< as read() gives them
    std::optional<unsigned> stored_bits; ///< in the file, if read() converts them
    std::optional<Encoding> encoding;    ///< of integers, if the user or the samples overruled the format
    std::optional<StoredSpectra> spectra;
    std::size_t channel_groups = 1;
    std::size_t group_channels = 1;
    std::size_t polarizations = 1;
    bool groups_share_pages = false; ///< reading one channel group costs as much as reading all
    std::uint64_t samples = 0;       ///< of one stream, lost ones included
    std::vector<Capture> captures{Capture{}};

    double sample_rate_hz = 0;                        ///< of one stream; 0 until known
    std::optional<double> center_frequency_hz;        ///< midway between the first and the last channel
    std::optional<double> channel_step_hz;            ///< signed; if empty, channels lie side by side
    std::vector<double> channel_frequencies_hz;       ///< if not empty, these hold instead
    std::size_t antennas = 1;                         ///< each has the same channels, one antenna after another
    std::vector<Sideband> sidebands{Sideband::upper}; ///< repeats over the channels
    bool swap_iq = false;                             ///< read() gives Q first, so that spectra come out mirrored
    double fraction_below_zero = 0.5;                 ///< how much of a complex channel lies below baseband 0 Hz
    bool real_band_from_center = false; ///< a real channel starts at its "centre" frequency, which is baseband 0 Hz
    std::optional<UtcTime> start_time;
    Target source;

    std::filesystem::path name;                ///< what messages call it
    std::vector<std::filesystem::path> inputs; ///< the parts, with a sequence spelt out
    std::vector<std::filesystem::path> files;  ///< all that are read
    std::shared_ptr<const SigmfOrigin> sigmf;
    std::shared_ptr<const std::string> unit_header; ///< what a SETI@home work unit has in <workunit_header>
    std::vector<std::string> corrections;           ///< notices of where the samples showed the header to be wrong
    std::vector<std::string> notices;
    std::vector<std::string> warnings;

    [[nodiscard]] unsigned bits() const { return stored_bits.value_or(sample_format.bits); }
    [[nodiscard]] std::size_t channels() const { return channel_groups * group_channels; }
    /// As the file counts them, which for spectra is every fine channel and every product.
    [[nodiscard]] std::size_t stored_channels() const { return channels() * (spectra ? spectra->bins : 1); }
    [[nodiscard]] std::size_t stored_polarizations() const { return spectra ? spectra->products : polarizations; }
    [[nodiscard]] std::size_t group_streams() const { return group_channels * polarizations; }
    /// The bits of one time step in a channel group: one sample of each of its streams.
    [[nodiscard]] std::size_t step_bits() const {
        return sample_format.sample_bits() * (spectra ? spectra->bins : group_streams());
    }
    /// Bytes of one channel group that hold `count` samples.
    [[nodiscard]] std::uint64_t group_bytes(std::uint64_t count) const { return (count * step_bits() + 7) / 8; }
    [[nodiscard]] double duration_s() const {
        return captures.back().start_s + static_cast<double>(samples - captures.back().first_sample) / sample_rate_hz;
    }

    /// For a band whose channels are `step_hz` apart, and run the same way inside.
    void set_channel_step(double step_hz) {
        channel_step_hz = step_hz;
        sidebands = {step_hz < 0 ? Sideband::lower : Sideband::upper};
    }
};

/// The same stretch of bytes from each of some channel groups.
struct ReadRequest {
    std::uint64_t offset = 0;
    std::vector<std::size_t> channel_groups;   ///< rising
    std::vector<std::span<std::byte>> buffers; ///< one for each of those, all the same size
    std::size_t threads = 1;                   ///< that the reading may use

    [[nodiscard]] std::uint64_t end() const { return offset + buffers.front().size(); }
};

/// Bytes of a request's buffer that the recorder lost or marked invalid.
struct Gap {
    std::size_t buffer = 0;
    std::size_t begin = 0;
    std::size_t end = 0;
};

/// An open recording. Samples stay packed as they are read.
class Recording {
public:
    Recording() = default;
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    virtual ~Recording() = default;

    /// Fills the request, except for the gaps that it returns. Threads may call it at once.
    [[nodiscard]] virtual std::vector<Gap> read(const ReadRequest& request) const = 0;
    /// Whether reads may come in any order. Otherwise each starts at or after the end of the one before, and only one
    /// thread reads at a time.
    [[nodiscard]] virtual bool can_seek() const { return true; }
    /// Whether it can still be read from its start.
    [[nodiscard]] virtual bool can_restart() const { return true; }

    /// The same stored spectra, as the integers of up to 16 bits that their files hold. A lost one reads as zeros. Null
    /// if the files hold anything else, or if a spectrum has under 64 bins or ends within a byte. It refers to this
    /// object.
    [[nodiscard]] virtual std::unique_ptr<Recording> packed() const { return nullptr; }

    /// Warnings about faults that showed only when the samples were read.
    [[nodiscard]] virtual std::vector<std::string> warnings_from_reading() const { return {}; }

    RecordingInfo info;
};

} // namespace ozma
