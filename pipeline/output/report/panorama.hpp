#pragma once

#include "pipeline/output/report/plot.hpp"
#include "pipeline/output/report/spectra.hpp"
#include "pipeline/output/report/table.hpp"

namespace ozma::report {

/// All rows of a result along one axis: by frequency or, where they overlap there, side by side.
class Panorama {
public:
    /// Keeps a reference to the spectra.
    explicit Panorama(const Spectra& spectra);

    [[nodiscard]] bool is_by_frequency() const { return by_frequency_; }

    /// With the threshold, and a mark for each of the candidates that is narrow in frequency.
    [[nodiscard]] std::string spectrum_html(const Listing& listing) const;
    [[nodiscard]] Panel waterfall() const;
    [[nodiscard]] std::string waterfall_html() const;

private:
    struct Envelope;

    [[nodiscard]] double place(std::size_t row, double frequency_hz) const;
    [[nodiscard]] Envelope envelope() const;
    void measure_masks();
    void shade_masks(Plot& plot) const;

    const Spectra& spectra_;
    bool by_frequency_ = true;
    Scale x_;
    std::vector<bool> masked_; // [cell]: a mask or a selection left out some of it
};

} // namespace ozma::report
