#pragma once

#include "pipeline/input/filterbank/header.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {

/// One file of spectra, as the user asks for it.
struct ProductRequest {
    std::filesystem::path path;
    Format format = Format::h5; ///< or fil
    std::optional<std::size_t> fft_size{};
    std::uint64_t integration = 1; ///< spectra that are summed into a row
};

/// Where a recording's spectra go in one such file. Its columns are evenly spaced in frequency.
class Product {
public:
    /// `subbands` are those of `lead`, which has the largest FFT of all products, in rising order. Throws InputError
    /// if their frequencies are not evenly spaced, or there is not one whole row.
    Product(const ProductRequest& request, const Axes& lead, std::span<const std::size_t> subbands,
            const Selection& selection);

    [[nodiscard]] const ProductRequest& request() const { return request_; }
    /// The lanes of these axes are not valid; use those of the lead's axes.
    [[nodiscard]] const Axes& axes() const { return axes_; }
    [[nodiscard]] const FilterbankHeader& header() const { return header_; }

    /// Columns that each subband fills.
    [[nodiscard]] std::size_t width() const { return bins_.size(); }
    /// Where the `index`-th of the subbands starts.
    [[nodiscard]] std::uint64_t first_column(std::size_t index) const;
    /// Adds a spectrum of that subband to its width() columns.
    void add(std::size_t index, std::span<const float> spectrum, std::span<float> columns) const;

private:
    [[nodiscard]] bool is_reversed(std::size_t index) const;
    [[nodiscard]] double first_hz(std::size_t index) const;
    void set_frequencies();

    ProductRequest request_;
    Axes axes_;
    std::vector<std::size_t> channels_;
    IndexRange bins_;
    bool falling_; // the columns' frequency
    bool channels_reversed_ = false;
    FilterbankHeader header_;
};

} // namespace ozma
