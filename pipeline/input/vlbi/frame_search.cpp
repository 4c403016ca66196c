#include "pipeline/input/vlbi/frame_search.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

class FrameFinder {
public:
    FrameFinder(const File& file, const Framing& framing)
        : file_(file), framing_(framing), frame_bytes_(framing.layout.frame_bytes()) {}

    // The first header from `offset` on that is followed, one frame later, by another header or by the file's end.
    std::optional<std::uint64_t> next_header(std::uint64_t offset) {
        constexpr std::size_t piece_bytes = 16384;
        for (; offset + frame_bytes_ <= file_.size() && searched_bytes_ < max_searched_bytes; offset += piece_bytes) {
            const std::string piece = file_.text(offset, piece_bytes + VdifHeader::max_bytes);
            searched_bytes_ += piece_bytes;
            for (std::size_t i = 0; i < std::min(piece_bytes, piece.size()); ++i) {
                const std::uint64_t next = offset + i + frame_bytes_;
                if (is_header(std::string_view(piece).substr(i)) && (next == file_.size() || header_at(next)))
                    return offset + i;
            }
        }
        return std::nullopt;
    }

    // The last header that lies a whole number of frames after the one at `offset`; empty if such headers run to the
    // end of the file.
    [[nodiscard]] std::optional<std::uint64_t> last_in_step(std::uint64_t offset) const {
        std::uint64_t low = 0;
        std::uint64_t high = std::max<std::uint64_t>((file_.size() - offset) / frame_bytes_, 1) - 1;
        if (header_at(offset + high * frame_bytes_))
            return std::nullopt;
        while (low + 1 < high) {
            const std::uint64_t middle = low + (high - low) / 2;
            (header_at(offset + middle * frame_bytes_) ? low : high) = middle;
        }
        return offset + low * frame_bytes_;
    }

private:
    static constexpr std::uint64_t max_searched_bytes = std::uint64_t{32} << 20; // in one file

    [[nodiscard]] bool is_header(std::string_view bytes) const {
        return framing_.header_of(std::as_bytes(std::span(bytes))).same_layout(framing_.layout);
    }
    [[nodiscard]] bool header_at(std::uint64_t offset) const {
        return is_header(file_.text(offset, VdifHeader::max_bytes));
    }

    const File& file_;
    const Framing& framing_;
    std::size_t frame_bytes_;
    std::uint64_t searched_bytes_ = 0;
};

} // namespace

FileSequence find_frames(std::vector<File> files, const Framing& framing, std::vector<std::string>& warnings) {
    const std::size_t frame_bytes = framing.layout.frame_bytes();
    FileSequence frames(std::move(files));
    for (std::size_t index = 0; index < frames.files().size(); ++index) {
        const File& file = frames.files()[index];
        FrameFinder finder(file, framing);
        std::uint64_t run_start = 0;
        std::uint64_t stray_bytes = 0;
        for (std::optional<std::uint64_t> header = finder.next_header(0); header;) {
            if (const std::uint64_t stray = (*header - run_start) % frame_bytes; stray > 0) {
                frames.append({index, run_start, *header - run_start - stray});
                run_start = *header;
                stray_bytes += stray;
            }
            const std::optional<std::uint64_t> last = finder.last_in_step(*header);
            header = last ? finder.next_header(*last + 1) : std::nullopt;
        }
        if (stray_bytes > 0)
            warnings.push_back(fmt::format("{}: {} bytes are not part of a whole frame, and are left out",
                                           file.path().string(), stray_bytes));
        frames.append_records({index, run_start, file.size() - run_start}, frame_bytes, "frame", warnings);
    }
    return frames;
}

} // namespace ozma
