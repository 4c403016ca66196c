#include "pipeline/input/vlbi/vlbi_recording.hpp"

#include "pipeline/input/page_buffer.hpp"

namespace ozma {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{256} << 10; // stays in a core's cache while it is dealt out

// Recorders write 0x11223344 over and over in place of data that never came.
bool is_filler(std::span<const std::byte> payload) {
    constexpr std::array<std::uint32_t, 2> filler{0x11223344, 0x11223344};
    return std::ranges::equal(payload.last(sizeof filler), std::as_bytes(std::span(filler)));
}

// Deals frames' payloads out to the planes of one request, and notes which never came.
class Delivery {
public:
    Delivery(const ReadRequest& request, std::size_t payload_bytes)
        : request_(request), payload_bytes_(payload_bytes), end_(request.end()),
          first_set_(request.offset / payload_bytes), sets_((end_ - 1) / payload_bytes + 1 - first_set_),
          arrived_(request.planes.size() * sets_), awaited_(arrived_.size()) {}

    [[nodiscard]] std::int64_t first_set() const { return static_cast<std::int64_t>(first_set_); }
    [[nodiscard]] std::int64_t end_set() const { return static_cast<std::int64_t>(first_set_ + sets_); }
    [[nodiscard]] bool complete() const { return awaited_ == 0; }

    void add(VlbiFrames::Place place, std::span<const std::byte> payload) {
        const auto wanted = std::ranges::lower_bound(request_.planes, place.plane);
        const auto plane = static_cast<std::size_t>(wanted - request_.planes.begin());
        const std::size_t set = static_cast<std::size_t>(place.set) - first_set_;
        if (wanted == request_.planes.end() || *wanted != place.plane || set >= sets_ ||
            arrived_[plane * sets_ + set] || is_filler(payload))
            return;
        arrived_[plane * sets_ + set] = true;
        --awaited_;
        const Gap part = part_of(plane, set);
        std::memcpy(&request_.buffers[plane][part.begin], &payload[(request_.offset + part.begin) % payload_bytes_],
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

} // namespace

VlbiRecording::VlbiRecording(std::vector<File> files, Framing framing, const fft::SampleFormat& format,
                             std::optional<double> sample_rate_hz)
    : frames_(std::move(files), std::move(framing), sample_rate_hz) {
    info.sample_format = format;
    info.planes = frames_.threads();
    info.plane_channels = frames_.layout().channels();
    info.planes_share_pages = true;
    info.samples = static_cast<std::uint64_t>(frames_.sets()) * frames_.frame_samples();
    info.sample_rate_hz = frames_.sample_rate_hz();
    info.warnings = frames_.warnings();
}

std::vector<Gap> VlbiRecording::read(const ReadRequest& request) const {
    const std::size_t frame_bytes = frames_.layout().frame_bytes();
    const std::size_t chunk_frames = std::max<std::size_t>(1, chunk_bytes / frame_bytes);
    PageBuffer chunk(chunk_frames * frame_bytes);
    Delivery delivery(request, frames_.payload_bytes());

    // One frame from the future may only have a bad stamp; several in a row mean that the request is behind us.
    constexpr std::size_t enough_late_frames = 4;
    std::size_t late_frames = 0;
    for (std::uint64_t index = frames_.seek(delivery.first_set());
         index < frames_.count() && !delivery.complete() && late_frames < enough_late_frames; index += chunk_frames) {
        const std::size_t count = std::min<std::uint64_t>(chunk_frames, frames_.count() - index);
        frames_.read(index, chunk.bytes().first(count * frame_bytes));
        for (std::size_t i = 0; i < count; ++i) {
            const std::span<const std::byte> frame = chunk.bytes().subspan(i * frame_bytes, frame_bytes);
            if (const auto place = frames_.place(frame)) {
                delivery.add(*place, frame.last(frames_.payload_bytes()));
                late_frames = place->set >= delivery.end_set() + VlbiFrames::disorder_sets ? late_frames + 1 : 0;
            }
        }
    }
    return delivery.gaps();
}

} // namespace ozma
