#include "pipeline/input/file_sequence.hpp"

#include <fmt/core.h>

namespace ozma {

std::string cut_warning(const File& file, std::string_view record_name, std::uint64_t bytes) {
    return fmt::format("{}: ends within a {}; its last {} bytes are left out", file.path().string(), record_name,
                       bytes);
}

void FileSequence::append(const Extent& extent) {
    if (extent.bytes == 0)
        return;
    extents_.push_back(extent);
    starts_.push_back(size_);
    size_ += extent.bytes;
}

void FileSequence::append_records(Extent extent, std::size_t record_bytes, std::string_view record_name,
                                  std::vector<std::string>& warnings) {
    const std::uint64_t spare = extent.bytes % record_bytes;
    if (spare > 0)
        warnings.push_back(cut_warning(files_[extent.file], record_name, spare));
    extent.bytes -= spare;
    append(extent);
}

std::vector<Gap> FileSequence::read(std::uint64_t offset, std::span<std::byte> bytes) const {
    std::vector<Gap> gaps;
    for (std::size_t done = 0; done < bytes.size();) {
        const std::uint64_t at = offset + done;
        const auto next = static_cast<std::size_t>(std::ranges::upper_bound(starts_, at) - starts_.begin());
        std::size_t count = bytes.size() - done;
        if (next > 0 && at - starts_[next - 1] < extents_[next - 1].bytes) {
            const Extent& extent = extents_[next - 1];
            const std::uint64_t within = at - starts_[next - 1];
            count = std::min<std::uint64_t>(count, extent.bytes - within);
            files_[extent.file].read(extent.offset + within, bytes.subspan(done, count));
        } else {
            count = next < starts_.size() ? std::min<std::uint64_t>(count, starts_[next] - at) : count;
            gaps.push_back({0, done, done + count});
        }
        done += count;
    }
    return gaps;
}

bool FileSequence::try_scatter(std::uint64_t offset, std::uint64_t bytes,
                               std::span<const std::span<std::byte>> pieces) const {
    const auto next = static_cast<std::size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin());
    if (next == 0 || offset + bytes > starts_[next - 1] + extents_[next - 1].bytes)
        return false;
    return files_[extents_[next - 1].file].try_scatter(extents_[next - 1].offset + offset - starts_[next - 1], pieces);
}

} // namespace ozma
