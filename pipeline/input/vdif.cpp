#include "pipeline/input/vdif.hpp"

#include "pipeline/input/page_buffer.hpp"
#include "pipeline/input/vdif_frames.hpp"

#include <algorithm>

namespace ozma {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{256} << 10; // stays in a core's cache while it is dealt out

// Codes are offset binary. The scales are the customary ones, which bring well-set levels near unit variance.
fft::SampleFormat sample_format(const VdifHeader& header) {
    fft::SampleFormat format{.bits = 16, .zero = 32767.5F};
    if (header.bits() == 1)
        format = fft::cs1;
    else if (header.bits() == 2)
        format = fft::four_levels(3.316505F);
    else if (header.bits() == 4)
        format = {.bits = 4, .zero = 8, .scale = 1 / 2.95F};
    else if (header.bits() == 8)
        format = {.bits = 8, .zero = 127.5F, .scale = 1 / 35.5F};
    format.complex = header.complex();
    return format;
}

// Recorders write 0x11223344 over and over in place of data that never came.
bool is_filler(std::span<const std::byte> payload) {
    constexpr std::array<std::uint32_t, 2> filler{0x11223344, 0x11223344};
    return std::ranges::equal(payload.last(sizeof filler), std::as_bytes(std::span(filler)));
}

// Deals frames' payloads out to the planes of one request, and notes which never came.
class Delivery {
public:
    Delivery(const ReadRequest& request, std::size_t payload_bytes)
        : request_(request), payload_bytes_(payload_bytes), end_(request.offset + request.planes.front().size()),
          first_set_(request.offset / payload_bytes), sets_((end_ - 1) / payload_bytes + 1 - first_set_),
          arrived_(request.planes.size() * sets_), awaited_(arrived_.size()) {}

    [[nodiscard]] std::int64_t first_set() const { return static_cast<std::int64_t>(first_set_); }
    [[nodiscard]] std::int64_t end_set() const { return static_cast<std::int64_t>(first_set_ + sets_); }
    [[nodiscard]] bool complete() const { return awaited_ == 0; }

    void add(VdifFrames::Place place, std::span<const std::byte> payload) {
        const std::size_t plane = place.plane - request_.first_plane;
        const std::size_t set = static_cast<std::size_t>(place.set) - first_set_;
        if (plane >= request_.planes.size() || set >= sets_ || arrived_[plane * sets_ + set] || is_filler(payload))
            return;
        arrived_[plane * sets_ + set] = true;
        --awaited_;
        const Gap part = part_of(plane, set);
        std::memcpy(&request_.planes[plane][part.begin], &payload[(request_.offset + part.begin) % payload_bytes_],
                    part.end - part.begin);
    }

    [[nodiscard]] std::vector<Gap> gaps() const {
        std::vector<Gap> gaps;
        for (std::size_t i = 0; i < arrived_.size(); ++i)
            if (!arrived_[i])
                gaps.push_back(part_of(i / sets_, i % sets_));
        return gaps;
    }

private:
    [[nodiscard]] Gap part_of(std::size_t plane, std::size_t set) const {
        const std::uint64_t start = (first_set_ + set) * payload_bytes_;
        return {plane, std::max(start, request_.offset) - request_.offset,
                std::min(start + payload_bytes_, end_) - request_.offset};
    }

    const ReadRequest& request_;
    std::size_t payload_bytes_;
    std::uint64_t end_;
    std::size_t first_set_;
    std::size_t sets_;
    std::vector<bool> arrived_; // [plane][set]
    std::size_t awaited_;
};

class Vdif final : public Recording {
public:
    Vdif(std::vector<File> files, std::optional<double> sample_rate_hz) : frames_(std::move(files), sample_rate_hz) {
        const VdifHeader& layout = frames_.layout();
        info.sample_format = sample_format(layout);
        info.planes = frames_.threads();
        info.plane_channels = layout.channels();
        info.planes_share_pages = true;
        info.samples = static_cast<std::uint64_t>(frames_.sets()) * frames_.frame_samples();
        info.sample_rate_hz = frames_.sample_rate_hz();
        info.start_time = frames_.start_time();
        info.warnings = frames_.warnings();
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        const std::size_t frame_bytes = frames_.layout().frame_bytes();
        const std::size_t chunk_frames = std::max<std::size_t>(1, chunk_bytes / frame_bytes);
        PageBuffer chunk(chunk_frames * frame_bytes);
        Delivery delivery(request, frames_.payload_bytes());

        // One frame from the future may only have a bad stamp; several in a row mean that the request is behind us.
        constexpr std::size_t enough_late_frames = 4;
        std::size_t late_frames = 0;
        for (std::uint64_t index = frames_.seek(delivery.first_set());
             index < frames_.count() && !delivery.complete() && late_frames < enough_late_frames;
             index += chunk_frames) {
            const std::size_t count = std::min<std::uint64_t>(chunk_frames, frames_.count() - index);
            frames_.read(index, chunk.bytes().first(count * frame_bytes));
            for (std::size_t i = 0; i < count; ++i) {
                const std::span<const std::byte> frame = chunk.bytes().subspan(i * frame_bytes, frame_bytes);
                if (const auto place = frames_.place(VdifHeader(frame))) {
                    delivery.add(*place, frame.last(frames_.payload_bytes()));
                    late_frames = place->set >= delivery.end_set() + VdifFrames::disorder_sets ? late_frames + 1 : 0;
                }
            }
        }
        return delivery.gaps();
    }

private:
    VdifFrames frames_;
};

} // namespace

// VDIF has no magic number. Headers that recur where they say they will, with stamps that differ, stand in for one.
bool is_vdif(const File& file) {
    const VdifHeader first(file, 0);
    if (first.version() > 1 || first.frame_bytes() <= first.header_bytes() || 2 * first.frame_bytes() > file.size())
        return false;
    const VdifHeader second(file, first.frame_bytes());
    const bool next_frame = first.thread() != second.thread() || first.frame_number() != second.frame_number() ||
                            first.second() != second.second();
    return second.same_layout(first) && second.epoch() == first.epoch() && second.station() == first.station() &&
           next_frame && first.time_step_bits() <= 8 * first.frame_bytes() && second.second() - first.second() <= 1;
}

std::unique_ptr<Recording> open_vdif(std::vector<File> files, const InputSettings& settings) {
    return std::make_unique<Vdif>(std::move(files), settings.sample_rate_hz);
}

} // namespace ozma
