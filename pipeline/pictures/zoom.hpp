// Waterfalls of a few bins around narrowband signals.
#pragma once

#include "pipeline/pictures/canvas.hpp"
#include "pipeline/pictures/context.hpp"

namespace ozma::pictures {

/// A frequency that changes steadily.
struct DriftLine {
    double time_s = 0;
    double frequency_hz = 0;
    double drift_hz_per_s = 0;

    [[nodiscard]] double at(double when_s) const { return frequency_hz + drift_hz_per_s * (when_s - time_s); }
};

/// Power against time (y) and frequency relative to `line` (x). A column is a whole number of bins.
struct View {
    DriftLine line;
    Canvas canvas;
    std::size_t spectra = 0; ///< that have been painted on it
};

/// One spectrum's place in the recording.
struct Frame {
    std::uint64_t first_sample = 0;
    double middle_s = 0;
};

/// The spectra to read for one candidate, and the views to add them to. Only a track has a view that follows its drift.
struct Zoom {
    std::size_t subband = 0;
    std::vector<Frame> frames; ///< those to be looked at
    View still;                ///< at fixed frequencies
    std::optional<View> following{};
};

/// The subband's spectra in each row of time, or `per_row` of them, spread evenly.
std::vector<Frame> frames_in(const Axes& axes, std::size_t subband, const Scale& time, std::size_t per_row);

/// Whether the zoom dechirps voltages, and so cannot share its FFTs with another zoom.
bool needs_own_spectra(const Axes& axes, const Zoom& zoom);

Effort effort_of(const Axes& axes, const Zoom& zoom);

/// Fills the zooms' views with power over the noise. Those of one subband share their spectra where they can.
void paint(const PictureContext& context, const Axes& axes, std::span<Zoom* const> zooms);

} // namespace ozma::pictures
