// Pictures of periodic sources.
#pragma once

#include "pipeline/search/pulse/pictures/fold_cube.hpp"

namespace ozma::pictures {

/// Gathers the sources that are to be pictured, so that those of one run share their readings of stored spectra.
class Folds {
public:
    /// Keeps references to all three.
    Folds(const PictureContext& context, const Axes& axes, std::span<const Candidate> candidates)
        : context_(context), axes_(axes), candidates_(candidates) {}

    /// Takes the candidate in this row, if the budget allows.
    void add(std::size_t row, Budget& budget);
    [[nodiscard]] std::vector<Picture> draw() const;

private:
    // The sources that are folded in one reading.
    struct Batch {
        std::vector<std::size_t> rows;
        std::uint64_t thread_bytes = 0;
        std::uint64_t cube_bytes = 0;
    };

    [[nodiscard]] std::vector<Picture> draw(const Batch& batch) const;

    const PictureContext& context_;
    const Axes& axes_;
    std::span<const Candidate> candidates_;
    std::vector<Batch> batches_;
};

} // namespace ozma::pictures
