// A chunk's voltages stay as they were recorded. Conditioning only notes what is to be changed in them.
#pragma once

#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/dm_plan/band.hpp"

#include <memory>

namespace ozma {
class SampleBuffer;
} // namespace ozma

namespace ozma::dispersed {

/// Voltages are blanked and scaled in runs of this many samples. A sample is two floats.
inline constexpr std::size_t run_samples = 16;
inline constexpr std::size_t run_floats = 2 * run_samples;

/// One polarization of one channel.
struct VoltageStream {
    std::uint64_t first_value = 0; ///< where it starts in the buffer, counted in samples of the recording's format
    std::vector<float> factors{};  ///< [run]: what it is multiplied by, and 0 where it is blank. Empty if all are 1
    std::vector<float> levels{};   ///< [bin of a short FFT]: the noise's power per sample; 0 where a bin is left out
    bool has_strong_lines = false;
};

struct PackedVoltages {
    std::shared_ptr<SampleBuffer> buffer{};
    std::span<const std::byte> on_host{}; ///< the same bytes; empty once only a device has them
    std::size_t value_step = 1;           ///< from one of a stream's values to the next
    std::size_t samples = 0;              ///< in each stream
    std::size_t own_first = 0;            ///< which of those is the chunk's first
    std::vector<VoltageStream> streams{}; ///< [channel][polarization]
};

/// Unpacks samples on the host, without their factors. Each thread has its own.
class StreamReader {
public:
    explicit StreamReader(const Band& band)
        : format_(band.format), values_per_sample_(band.values_per_sample()), unpacker_(band.format) {}

    /// Chooses some samples of a stream, and fetches them if only a device has them.
    void open(const PackedVoltages& voltages, std::size_t stream, IndexRange samples);
    /// Fills `parts` with some of those, from the stream's sample `first` on.
    void unpack(std::size_t first, std::span<float> parts) const;

private:
    fft::SampleFormat format_;
    std::size_t values_per_sample_;
    Unpacker unpacker_;
    std::vector<std::byte> fetched_;
    std::span<const std::byte> bytes_;
    std::size_t first_sample_ = 0;
    std::uint64_t first_value_ = 0; // of that sample, in `bytes_`
    std::size_t value_step_ = 1;
};

/// Where a kernel finds a stream. kernels/pulse/voltages.cl has the same layout.
struct DeviceStream {
    std::uint64_t first_value = 0;
    std::int64_t first_factor = -1; ///< in a list of all streams' factors; negative if it has none

    /// Appends the stream's factors to that list.
    static DeviceStream append(std::uint64_t first_value, std::span<const float> factors, std::vector<float>& all) {
        const DeviceStream stream{first_value, factors.empty() ? -1 : std::ssize(all)};
        all.insert(all.end(), factors.begin(), factors.end());
        return stream;
    }
};

} // namespace ozma::dispersed
