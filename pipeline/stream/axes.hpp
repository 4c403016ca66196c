#pragma once

#include "fft/transform.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

/// The one place that turns bins into frequencies and spectra into times.
///
/// A channel's bins are numbered from 0 in rising baseband frequency. A real stream has fft_size / 2 of them.
class Axes {
public:
    Axes(RecordingInfo info, std::size_t fft_size);

    [[nodiscard]] const RecordingInfo& recording() const { return info_; }
    [[nodiscard]] std::size_t fft_size() const { return fft_size_; }
    [[nodiscard]] std::size_t bins() const { return info_.sample_format.complex ? fft_size_ : fft_size_ / 2; }
    /// Whole spectra in one stream.
    [[nodiscard]] std::uint64_t spectra() const { return info_.samples / fft_size_; }
    /// The bin at baseband 0 Hz.
    [[nodiscard]] std::size_t zero_bin() const { return zero_bin_; }
    /// Where the bins lie in the FFT's output.
    [[nodiscard]] fft::Band band() const { return {(fft_size_ - zero_bin_) % fft_size_, bins()}; }

    /// Sky frequency, or baseband frequency where that is unknown.
    [[nodiscard]] double frequency_hz(std::size_t channel, std::size_t bin) const;
    /// From one bin to the next; negative where sky frequency falls.
    [[nodiscard]] double bin_step_hz() const;
    [[nodiscard]] double spectrum_s() const;
    [[nodiscard]] double center_time_s(std::uint64_t spectrum) const;

private:
    RecordingInfo info_;
    std::size_t fft_size_;
    std::size_t zero_bin_;
};

} // namespace ozma
