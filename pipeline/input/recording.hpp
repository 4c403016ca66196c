#pragma once

#include "fft/sample_format.hpp"
#include "pipeline/utc_time.hpp"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ozma {

enum class Format : std::uint8_t { cu8, cs8, cs16, cf32, cs1, setiathome, vdif, guppi };

/// What the user says about a recording. Each setting overrides the file.
struct InputSettings {
    std::vector<std::filesystem::path> files; ///< consecutive parts of one recording
    std::optional<Format> format{};
    std::optional<double> sample_rate_hz{};
    std::optional<double> center_frequency_hz{};
    std::optional<UtcTime> start_time{};
};

inline constexpr std::size_t max_streams = 65536;

/// A recording is a set of planes. A plane is a run of packed samples, [time][channel][polarization], and a stream
/// is one polarization of one channel. Channel c of plane p is channel p * plane_channels + c of the recording.
struct RecordingInfo {
    Format format = Format::cf32;
    fft::SampleFormat sample_format;
    std::size_t planes = 1;
    std::size_t plane_channels = 1;
    std::size_t polarizations = 1;
    bool planes_share_pages = false; ///< reading one plane costs as much as reading all
    std::uint64_t samples = 0;       ///< of one stream, lost ones included

    double sample_rate_hz = 0;                 ///< of one stream; 0 until known
    std::optional<double> center_frequency_hz; ///< midway between the first and the last channel
    std::optional<double> channel_step_hz;     ///< signed; if empty, channels lie side by side, rising
    std::size_t antennas = 1;                  ///< each has the same channels, one antenna after another
    bool lower_sideband = false;               ///< sky frequency falls as baseband frequency rises
    double share_below_zero = 0.5;             ///< how much of a complex channel lies below baseband 0 Hz
    std::optional<UtcTime> start_time;
    std::vector<std::string> warnings;

    [[nodiscard]] std::size_t channels() const { return planes * plane_channels; }
    [[nodiscard]] std::size_t plane_streams() const { return plane_channels * polarizations; }
    /// Bytes of one plane that hold its first `count` samples.
    [[nodiscard]] std::uint64_t plane_bytes(std::uint64_t count) const {
        return sample_format.bytes(count * plane_streams());
    }
};

/// The same stretch of bytes from each of some neighbouring planes.
struct ReadRequest {
    std::size_t first_plane = 0;
    std::uint64_t offset = 0;
    std::vector<std::span<std::byte>> planes; ///< where each plane's bytes go; all the same size
};

/// Bytes that the recorder lost or marked invalid, counted within the request.
struct Gap {
    std::size_t plane = 0;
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

    RecordingInfo info;
};

} // namespace ozma
