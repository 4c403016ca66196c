#include "pipeline/output/stored_masks.hpp"

#include "pipeline/output/hdf5_values.hpp"

namespace ozma {

void add_masks(H5::Group& root, const SearchResult& result) {
    const Axes& axes = result.axes;
    std::vector<std::uint64_t> selected;
    std::vector<double> bands;
    for (std::size_t subband = 0; subband < axes.subbands(); ++subband) {
        selected.push_back(axes.lane_of(subband).spectra);
        const auto edge_hz = [&](std::size_t bin) {
            return axes.frequency_hz(subband, bin) - axes.bin_step_hz(subband) / 2;
        };
        std::size_t first = 0;
        const auto mask_until = [&](std::size_t end) {
            const auto [low, high] = std::minmax({edge_hz(first), edge_hz(end)});
            if (first < end)
                bands.insert(bands.end(), {to_double(subband), low, high});
        };
        for (const IndexRange& wanted : axes.wanted_bins(subband)) {
            mask_until(wanted.first);
            first = wanted.end;
        }
        mask_until(axes.bins());
    }
    add_dataset(root, "selected_spectra", selected);
    add_dataset(root, "masked_hz", bands, {bands.size() / 3, 3});
}

std::vector<MaskedBand> masked_bands(const ResultsReader& file) {
    std::vector<MaskedBand> bands;
    const std::vector<double> values = file.has("masked_hz") ? file.values<double>("masked_hz") : std::vector<double>{};
    for (std::size_t i = 0; i + 2 < values.size(); i += 3) {
        ResultsReader::require(values[i] >= 0 && values[i] < max_streams && values[i + 1] <= values[i + 2]);
        bands.push_back({static_cast<std::size_t>(values[i]), {values[i + 1], values[i + 2]}});
    }
    return bands;
}

} // namespace ozma
