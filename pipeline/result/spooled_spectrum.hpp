#pragma once

#include "pipeline/input/scratch_file.hpp"

#include <algorithm>
#include <limits>
#include <memory>

namespace ozma {

/// A mean spectrum that is too large for the memory, and waits in a temporary file. Copies share that file.
/// A SearchResult that has one among its outcomes has no `mean_spectrum` of its own.
class SpooledSpectrum {
public:
    /// `near` is for scratch_folder().
    SpooledSpectrum(std::size_t subbands, std::size_t bins, const std::filesystem::path& near)
        : bins_(bins), shared_(std::make_shared<Shared>(scratch_folder(near), subbands)), near_(near) {}

    [[nodiscard]] const std::filesystem::path& near() const { return near_; }

    /// Sets a subband's bins from `first_bin` on. Threads may write to different subbands at once.
    void write(std::size_t subband, std::span<const float> values, std::size_t first_bin = 0) const {
        shared_->file.write(offset_of(subband, first_bin), std::as_bytes(values));
        shared_->is_written[subband] = 1;
    }

    /// A subband that was never written to is NaN.
    void read(std::size_t subband, std::span<float> values, std::size_t first_bin = 0) const {
        if (shared_->is_written[subband] != 0)
            shared_->file.read(offset_of(subband, first_bin), std::as_writable_bytes(values));
        else
            std::ranges::fill(values, std::numeric_limits<float>::quiet_NaN());
    }

private:
    struct Shared {
        Shared(const std::filesystem::path& folder, std::size_t subbands) : file(folder), is_written(subbands) {}

        ScratchFile file;
        std::vector<std::uint8_t> is_written;
    };

    [[nodiscard]] std::uint64_t offset_of(std::size_t subband, std::size_t bin) const {
        return (subband * bins_ + bin) * sizeof(float);
    }

    std::size_t bins_;
    std::shared_ptr<Shared> shared_;
    std::filesystem::path near_;
};

} // namespace ozma
