// Pictures of lines, spikes and tracks. Each is planned as a zoom, painted, and then laid out.
#pragma once

#include "pipeline/pictures/zoom.hpp"

namespace ozma::pictures {

/// A higher S/N would not make a picture clearer.
inline constexpr double ample_snr = 60;

/// Uses about `spectra` spectra, spread over the recording.
Zoom line_zoom(const Axes& axes, const Candidate& line, std::size_t spectra);
Zoom spike_zoom(const Axes& axes, const Candidate& spike);
/// `axes` are the drift search's. For a track that is stronger than `snr`, only enough spectra to reach `snr` are used.
Zoom track_zoom(const Axes& axes, const Candidate& track, std::size_t subband, double snr = ample_snr);

/// The subband to draw a track from: the nearest in frequency and, in a tie, the one with the track's channel.
std::size_t subband_for(const Axes& axes, const Candidate& track);

/// Where two of a track's panels are in its picture.
inline constexpr std::size_t recorded_panel = 0;
inline constexpr std::size_t summed_panel = 2;

/// Gathers zooms on one set of axes and paints them, so that those of a subband share its spectra.
class Zooms {
public:
    /// Keeps references to its arguments, and to the candidates.
    Zooms(const PictureContext& context, const Axes& axes, Budget& budget)
        : context_(context), axes_(axes), budget_(budget) {}

    /// Skips the zoom if the budget does not allow it.
    void add(std::size_t row, const Candidate& candidate, Zoom zoom);
    std::vector<Picture> paint_all();

private:
    struct Entry {
        std::size_t row;
        const Candidate* candidate;
        Zoom zoom;
    };

    const PictureContext& context_;
    const Axes& axes_;
    Budget& budget_;
    std::vector<Entry> entries_;
};

} // namespace ozma::pictures
