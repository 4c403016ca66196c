#pragma once

#include "pipeline/core/error.hpp"
#include "pipeline/input/file_sequence.hpp"
#include "pipeline/input/vlbi/vdif_header.hpp"

#include <functional>
#include <map>

namespace ozma {

/// What a recording's frames look like.
struct Framing {
    VdifHeader layout; ///< a valid frame's header
    /// Gives what the start of a frame says, in VDIF's terms.
    std::function<VdifHeader(std::span<const std::byte>)> header_of;
};

/// Nothing states the rate, and the frames do not cross a second.
class UnknownRateError : public InputError {
public:
    using InputError::InputError;
};

/// Recorders write 0x11223344 over and over in place of data that never came.
bool is_filler(std::span<const std::byte> payload);

/// Where the frames of a VDIF or Mark5B recording belong. A set is one frame of each thread, all for the same time.
///
/// Threads may come in any order and frames may be missing, so a frame's place follows from its header alone.
/// Frames are taken to be in time order to within `disorder_sets`; then a binary search finds any time, and
/// opening a file reads only its two ends and a few points between.
class VlbiFrames {
public:
    static constexpr std::int64_t disorder_sets = 32;

    struct Place {
        std::size_t channel_group;
        std::int64_t set;

        bool operator==(const Place&) const = default;
    };

    /// Throws InputError.
    VlbiFrames(std::vector<File> files, Framing framing, std::optional<double> sample_rate_hz);

    [[nodiscard]] const VdifHeader& layout() const { return framing_.layout; }
    [[nodiscard]] std::size_t payload_bytes() const { return layout().frame_bytes() - layout().header_bytes(); }
    [[nodiscard]] std::size_t frame_samples() const;
    [[nodiscard]] std::size_t threads() const { return threads_.size(); }
    [[nodiscard]] std::int64_t sets() const { return sets_; }
    [[nodiscard]] double sample_rate_hz() const { return sample_rate_hz_; }
    [[nodiscard]] double frames_per_second() const { return frames_per_second_; }
    /// The recording starts start_offset_s() after this second of the headers' count.
    [[nodiscard]] std::chrono::seconds start_second() const { return std::chrono::seconds(zero_second_); }
    [[nodiscard]] double start_offset_s() const { return static_cast<double>(first_stamp_) / frames_per_second_; }
    [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

    [[nodiscard]] std::uint64_t count() const { return files_.size() / layout().frame_bytes(); }
    /// Reads whole frames, from the file's `index`-th on.
    void read(std::uint64_t index, std::span<std::byte> frames) const;
    /// Empty for a frame that is invalid or not of this recording.
    [[nodiscard]] std::optional<Place> place(std::span<const std::byte> frame) const {
        return place(framing_.header_of(frame));
    }
    [[nodiscard]] VdifHeader header_of(std::span<const std::byte> frame) const { return framing_.header_of(frame); }
    /// As place(), but also for a frame from before or after the files.
    [[nodiscard]] std::optional<Place> unbounded_place(const VdifHeader& header) const;
    /// Reads frames from the `index`-th on into `pieces`, a header and a payload for each. Returns whether it could.
    [[nodiscard]] bool try_scatter(std::uint64_t index, std::span<const std::span<std::byte>> pieces) const {
        return files_.try_scatter(index * layout().frame_bytes(), pieces.size() / 2 * layout().frame_bytes(), pieces);
    }
    [[nodiscard]] std::optional<Place> place_at(std::uint64_t index) const { return place(header(index)); }
    /// The index at which `set` begins, if the frames are in strict order.
    [[nodiscard]] std::uint64_t seek(std::int64_t set) const;

private:
    struct Thread {
        std::size_t channel_group = 0;
        std::int64_t zero_second = 0; // what this thread calls zero_second_
    };

    [[nodiscard]] VdifHeader header(std::uint64_t index) const;
    [[nodiscard]] std::optional<Place> place(const VdifHeader& header) const;
    [[nodiscard]] bool is_usable(const VdifHeader& header) const;
    [[nodiscard]] std::vector<VdifHeader> usable_headers(std::uint64_t first, std::uint64_t end) const;
    [[nodiscard]] std::optional<std::int64_t> second_of(const VdifHeader& header) const;
    [[nodiscard]] std::optional<std::int64_t> stamp_of(const VdifHeader& header) const;
    [[nodiscard]] double infer_frames_per_second() const;
    [[nodiscard]] std::vector<std::int64_t> trusted_stamps(const std::vector<VdifHeader>& headers) const;
    void find_threads(const std::vector<VdifHeader>& headers);
    void find_span(const std::vector<VdifHeader>& first_headers);
    void check_order() const;

    Framing framing_;
    std::vector<std::string> warnings_;
    FileSequence files_;
    std::map<std::uint32_t, Thread> threads_; // by id
    std::int64_t zero_second_ = 0;            // stamps count from this second of the first thread
    double sample_rate_hz_ = 0;
    double frames_per_second_ = 0;
    std::int64_t first_stamp_ = 0;
    std::int64_t sets_ = 0;
};

} // namespace ozma
