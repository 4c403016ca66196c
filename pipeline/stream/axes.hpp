#pragma once

#include "fft/transform.hpp"
#include "pipeline/stream/selection.hpp"
#include "pipeline/stream/window.hpp"

namespace ozma {

inline constexpr std::size_t default_fft_size = 32768;

/// The one place that turns bins into frequencies and spectra into times, for the selected part of a recording.
///
/// A lane is one channel group at one tuning, and a subband is one channel of a lane. With nothing left out and no
/// retune, lanes are the channel groups and subbands are the channels. A subband's bins are numbered from 0 in rising
/// frequency of the stored samples. A real stream has fft_size / 2 of them. For stored spectra, fft_size is 1.
class Axes {
public:
    /// A stretch, cut into spectra. Spectra are numbered by their time, so the numbers skip where data were lost.
    struct Run : Stretch {
        std::uint64_t first_spectrum = 0;
        std::uint64_t spectra = 0;
        IndexRange lanes;
    };

    struct Lane {
        std::size_t channel_group = 0;
        double retune_hz = 0;
        double start_s = 0;
        std::uint64_t spectra = 0;
    };

    /// Throws InputError if the selection leaves nothing.
    Axes(RecordingInfo info, std::size_t fft_size, const Selection& selection = {});

    [[nodiscard]] const RecordingInfo& recording() const { return info_; }
    [[nodiscard]] std::size_t fft_size() const { return fft_size_; }
    [[nodiscard]] std::size_t bins() const { return bins_; }
    /// The bin at baseband 0 Hz, which stored spectra may not know.
    [[nodiscard]] std::optional<std::size_t> zero_bin() const;
    /// What the spectra stage makes a lane's spectra with, and where the bins lie in its output.
    [[nodiscard]] fft::Transform transform(std::vector<float> window) const;
    [[nodiscard]] fft::Band band() const { return {info_.spectra ? 0 : (fft_size_ - zero_bin_) % fft_size_, bins_}; }

    [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
    [[nodiscard]] const std::vector<Lane>& lanes() const { return lanes_; }
    [[nodiscard]] std::size_t subbands() const { return lanes_.size() * info_.group_channels; }
    [[nodiscard]] const Lane& lane_of(std::size_t subband) const { return lanes_[subband / info_.group_channels]; }
    /// The lane with the same channel group and tuning as one of other axes.
    [[nodiscard]] std::optional<std::size_t> lane_like(const Lane& other) const;
    [[nodiscard]] std::size_t channel_of(std::size_t subband) const;

    /// The bins that are selected and not masked, in rising order.
    [[nodiscard]] const std::vector<IndexRange>& wanted_bins(std::size_t subband) const {
        return wanted_bins_[subband];
    }
    [[nodiscard]] bool is_wanted(std::size_t subband, std::size_t bin) const;
    /// The fraction of the selected samples that lie in captures too short for a spectrum.
    [[nodiscard]] double fraction_in_short_runs() const;
    /// Whether a mask was given that covers no selected bin.
    [[nodiscard]] bool mask_is_idle() const { return mask_is_idle_; }

    /// Sky frequency, or baseband frequency where that is unknown.
    [[nodiscard]] double frequency_hz(std::size_t subband, std::size_t bin) const;
    /// From one bin to the next; negative where that frequency falls.
    [[nodiscard]] double bin_step_hz(std::size_t subband = 0) const { return channel_bin_step_hz(channel_of(subband)); }
    /// The same for any channel, at the first tuning.
    [[nodiscard]] double channel_frequency_hz(std::size_t channel, std::size_t bin) const;
    [[nodiscard]] double channel_bin_step_hz(std::size_t channel) const;

    /// Whole spectra of one stream, in all runs.
    [[nodiscard]] std::uint64_t spectra() const { return spectra_; }
    /// One more than the last spectrum's number.
    [[nodiscard]] std::uint64_t end_spectrum() const { return runs_.back().first_spectrum + runs_.back().spectra; }
    [[nodiscard]] double start_s() const { return runs_.front().start_s; }
    [[nodiscard]] double spectrum_s() const;
    [[nodiscard]] double center_time_s(std::uint64_t spectrum) const;
    [[nodiscard]] std::uint64_t first_sample_of(std::uint64_t spectrum) const;
    /// In all streams of all lanes, and what they take in the file.
    [[nodiscard]] std::uint64_t samples() const;
    [[nodiscard]] std::uint64_t bytes() const;

private:
    [[nodiscard]] const Run& run_of(std::uint64_t spectrum) const;
    [[nodiscard]] IndexRange bins_in(std::size_t channel, double retune_hz, Interval hz) const;
    [[nodiscard]] std::vector<IndexRange> select_bins(std::size_t channel, double retune_hz,
                                                      const Selection& selection);
    IndexRange add_lanes(const Lane& tuning, const Selection& selection);

    RecordingInfo info_;
    std::size_t fft_size_;
    std::size_t bins_;
    std::size_t zero_bin_;
    std::uint64_t spectra_ = 0;
    std::vector<Run> runs_;
    std::vector<Lane> lanes_;
    std::vector<std::vector<IndexRange>> wanted_bins_; // [subband]
    bool mask_is_idle_;
};

/// The FFT size for this part of a recording: `asked`, or else the default or the largest that the captures fill.
/// Throws InputError if no capture is long enough.
std::size_t choose_fft_size(const RecordingInfo& info, const Selection& selection, std::optional<std::size_t> asked);

/// Throws InputError if there is no FFT for the window to apply to.
void check_window(const RecordingInfo& info, Window window);

} // namespace ozma
