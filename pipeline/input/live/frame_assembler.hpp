// Puts frames of VDIF or Mark5B into the ring by their time stamps. A set is one frame of each thread, all for the same
// time.
//
//     settled: a frame is late or repeated | the window, in any order | far ahead: a frame is held back
//
// The oldest set of the window is settled once it is whole, or when a newer frame pushes it out. A frame from far ahead
// may only have a bad stamp. So the time axis follows it only if more like it come, with no ordinary frame between.
#pragma once

#include "pipeline/input/live/reception.hpp"
#include "pipeline/input/vlbi/frames.hpp"

namespace ozma {

/// Of an open VDIF or Mark5B recording.
const VlbiFrames& frames_of(const Recording& recording);

/// Removes what the reader says of missing frames in a stream's start, since the stream's faults count those.
void forget_frame_warnings(RecordingInfo& info, const VlbiFrames& frames);

class FrameAssembler {
public:
    enum class Path : std::uint8_t { pipe, network };

    /// Set 0 is the first of `frames`, which is the stream's start opened as a recording.
    FrameAssembler(const VlbiFrames& frames, Path path, Reception& reception);

    /// Throws InputError if the stamps have stopped making sense.
    void add(std::span<const std::byte> frame);
    /// Publishes the settled sets. Returns false as Reception::publish() does.
    bool publish();
    /// Settles and publishes all.
    void finish();

private:
    /// Frames in a row that are far from the window, and near each other.
    struct Run {
        std::int64_t set = 0; ///< of the latest
        std::size_t frames = 0;
        double since_s = 0;
    };

    struct Row {
        std::int64_t set = -1;
        std::size_t frames = 0;
    };

    [[nodiscard]] std::optional<VlbiFrames::Place> place_of(const VdifHeader& header);
    void check_frame_number(const VdifHeader& header);
    void put(VlbiFrames::Place place, std::span<const std::byte> frame);
    void add_far(VlbiFrames::Place place, std::span<const std::byte> frame);
    [[nodiscard]] double lead_s(std::int64_t set) const;
    [[nodiscard]] bool is_plausible(std::int64_t set) const;
    void follow_held();
    void drop_held();
    [[nodiscard]] std::size_t row_of(std::int64_t set) const;
    [[nodiscard]] bool has_arrived(VlbiFrames::Place place) const;
    void settle_until(std::int64_t end);
    void lose(std::size_t channel_group, std::int64_t first, std::int64_t end);

    const VlbiFrames& frames_;
    Path path_;
    Reception& reception_;
    std::int64_t window_;

    std::vector<Row> rows_;     // the window's sets, and some before it
    std::vector<bool> arrived_; // [row][channel group]
    std::int64_t unsettled_ = 0;
    std::int64_t newest_ = -1;
    std::array<std::int64_t, 2> latest_{};                     // the sets of the last two frames to come
    std::vector<std::optional<std::chrono::sys_days>> epochs_; // the first, by channel group

    double now_s_;
    double greatest_lead_s_;
    std::int64_t overdue_ = 0; // the sets before it are given up at overdue_at_s_
    double overdue_at_s_ = 0;

    std::optional<Run> run_;
    std::vector<VlbiFrames::Place> held_places_;
    std::vector<std::byte> held_frames_;

    std::uint32_t overfull_second_ = 0; // the latest that had more frames than the rate allows
    std::size_t overfull_seconds_ = 0;  // in a row
};

} // namespace ozma
