// Power spectra for other programs.
#pragma once

#include "pipeline/compute/execution.hpp"
#include "pipeline/spectra/product.hpp"
#include "pipeline/stream/window.hpp"

namespace ozma {

struct SpectraSettings {
    std::vector<ProductRequest> products; ///< each FFT size must divide the largest
    Window window = Window::none;
    Selection selection{}; ///< with no mask
    ExecutionOptions execution{};
};

/// Makes several files of spectra in one pass over a recording.
class SpectraJob {
public:
    /// Keeps a reference to `recording`. Throws InputError if the settings do not fit it.
    SpectraJob(const Recording& recording, SpectraSettings settings);

    [[nodiscard]] const std::vector<Product>& products() const { return products_; }
    [[nodiscard]] std::uint64_t input_bytes() const { return lead_.bytes(); }

    /// The files appear only once all are complete. Returns the name of the device that made them.
    std::string run(const Observer& observer = {}) const;

private:
    const Recording& recording_;
    SpectraSettings settings_;
    Axes lead_;                         // of the largest FFT
    std::vector<std::size_t> subbands_; // the lead's selected ones
    std::vector<Product> products_;
};

} // namespace ozma
