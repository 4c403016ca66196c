#pragma once

#include "pipeline/input/filterbank/header.hpp"
#include "pipeline/input/settings.hpp"
#include "pipeline/storage/draft_file.hpp"

namespace ozma {

/// A .fil or .h5 file of floats, with one product. It has its whole size from the start, and is zero until written.
class FilterbankFile {
public:
    /// Throws std::system_error, at once if the disk has no room for it.
    FilterbankFile(const std::filesystem::path& path, Format format, const FilterbankHeader& header);

    /// `values` is [spectrum][channels]. Threads may call it at once.
    void write(std::uint64_t first_spectrum, std::uint64_t first_channel, std::size_t channels,
               std::span<const float> values) const;

    [[nodiscard]] DraftFile& draft() { return draft_; }

private:
    DraftFile draft_;
    std::uint64_t channels_;
    std::uint64_t data_offset_ = 0;
};

} // namespace ozma
