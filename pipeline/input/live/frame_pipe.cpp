// VDIF or Mark5B through a pipe, which may start within a frame or lose some bytes.
#include "pipeline/input/live/frame_assembler.hpp"
#include "pipeline/input/live/pipe_source.hpp"

namespace ozma {
namespace {

// Waits until every thread must have shown, and for a stream that does not state its rate, until a second has ended.
std::unique_ptr<Recording> open_first_frames(PipeOpening& opening) {
    constexpr double patience_s = 0.5; // for the threads of a slow stream
    const PipeBytes& pipe = opening.pipe;
    const auto next_bytes = [&] { return pipe.held().size() + pipe.held().size() / 16 + 1; };
    for (;;) {
        std::unique_ptr<Recording> recording = opening.parse_start([&]() -> std::unique_ptr<Recording> {
            try {
                return opening.start.open(opening.settings);
            } catch (const UnknownRateError&) {
                if (pipe.has_ended() || next_bytes() > PipeBytes::most_held_bytes)
                    throw;
                return nullptr;
            }
        });
        const std::int64_t sets = recording ? frames_of(*recording).sets() : 0;
        if (pipe.has_ended() || sets > 2 * VlbiFrames::disorder_sets || (sets > 2 && pipe.age_s() > patience_s))
            return recording;
        opening.wait_for(next_bytes());
    }
}

class FramePipe final : public LiveSource {
public:
    FramePipe(PipeOpening& opening, std::unique_ptr<Recording> start)
        : start_(std::move(start)), frames_(frames_of(*start_)), frame_bytes_(frames_.layout().frame_bytes()) {
        opening.describe(*this, *start_);
        forget_frame_warnings(info, frames_);
        record_samples = frames_.frame_samples();
        opening.start.resize(0); // only what the reader has learnt is needed
        pipe_.emplace(std::move(opening.pipe));
    }

    void receive(Reception& reception) override {
        constexpr std::size_t batch_bytes = std::size_t{1} << 20;
        FrameAssembler assembler(frames_, FrameAssembler::Path::pipe, reception);
        for (;; pipe_->read_more(reception.is_stopped())) {
            for (std::size_t bytes = 0; find_frame(reception); pipe_->drop(frame_bytes_)) {
                assembler.add(pipe_->held().first(frame_bytes_));
                if ((bytes += frame_bytes_) % batch_bytes < frame_bytes_ && !assembler.publish())
                    return;
            }
            if (pipe_->has_ended())
                return assembler.finish();
            if (!assembler.publish())
                return;
        }
    }

private:
    [[nodiscard]] bool is_header_at(std::size_t offset) const {
        return frames_.header_of(pipe_->held().subspan(offset)).same_layout(frames_.layout());
    }

    // Drops bytes until the pipe starts with a whole frame. Returns false if more must come first.
    //
    // A frame is whole if another header follows it, or else if no frame starts within it. Waiting for the next header
    // would delay a slow stream, so a frame that is in step and ends with the last byte to come is taken at once.
    bool find_frame(Reception& reception) {
        const std::size_t header_bytes = frames_.layout().header_bytes();
        while (pipe_->held().size() >= frame_bytes_) {
            const std::size_t held = pipe_->held().size();
            std::size_t stray = 1;
            if (is_header_at(0)) {
                const bool has_next = held >= frame_bytes_ + header_bytes;
                const bool may_take = pipe_->has_ended() || (is_in_step_ && held == frame_bytes_);
                if (has_next ? is_header_at(frame_bytes_) : may_take)
                    return is_in_step_ = true;
                if (held < 2 * frame_bytes_ + header_bytes && !pipe_->has_ended())
                    return false;
                while (stray < frame_bytes_ && !(stray + frame_bytes_ + header_bytes <= held && is_header_at(stray) &&
                                                 is_header_at(stray + frame_bytes_)))
                    ++stray;
                if (stray == frame_bytes_ && is_in_step_)
                    return true;
            }
            if (std::exchange(is_in_step_, false))
                reception.count(&StreamFaults::foreign_packets);
            pipe_->drop(stray);
        }
        return false;
    }

    std::unique_ptr<Recording> start_;
    const VlbiFrames& frames_;
    std::size_t frame_bytes_;
    std::optional<PipeBytes> pipe_;
    bool is_in_step_ = false;
};

} // namespace

std::unique_ptr<LiveSource> open_frame_pipe(PipeOpening& opening) {
    return std::make_unique<FramePipe>(opening, open_first_frames(opening));
}

} // namespace ozma
