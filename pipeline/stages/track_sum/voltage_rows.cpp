#include "pipeline/stages/track_sum/device_rows.hpp"

#include "fft/chirp_plan.hpp"

namespace ozma::drift {
namespace {

constexpr std::size_t block_items = 32; // as in rows.cl

// The FFT points of one frame: even and odd columns of all streams.
std::size_t frame_points(const TrackPlan& plan) {
    return 2 * plan.axes.fft_size() * plan.axes.recording().group_streams();
}

std::size_t frames_at_once(const TrackPlan& plan, bool own_memory) {
    constexpr std::size_t most = 16384; // within every device's range
    return std::clamp<std::size_t>((std::size_t{1} << (own_memory ? 23 : 20)) / frame_points(plan), 1, most);
}

// The threads share the buffers between kernels.
class VoltageRows final : public DeviceRows {
public:
    explicit VoltageRows(DeviceCells& cells);

    PowerWindow::Filler make_filler() override;

private:
    void send(const fft::Queue& queue, const RowBatch& batch, Column first_column);
    void enqueue_levels(const fft::Queue& queue, std::size_t frames);
    // `loudness` receives [listed frame][stream].
    void enqueue(const cl::Buffer& samples, const RowBatch& batch, const cl::Buffer& loudness);

    DeviceCells& cells_;
    const TrackPlan& plan_;
    PowerRule rule_;
    std::size_t block_bins_;
    std::size_t blocks_;
    std::size_t streams_;
    std::size_t most_frames_;
    fft::ChirpPlan fft_;
    cl::Kernel measure_blocks_;
    cl::Kernel take_medians_;
    cl::Kernel raise_at_steps_;
    cl::Kernel take_loudness_;
    cl::Kernel add_rows_;
    ListBuffer<fft::ChirpedFrame> frames_; // [chirp][frame][even or odd]
    ListBuffer<cl_uint> rows_;
    ListBuffer<cl_int4> channels_;
    ListBuffer<std::uint8_t> live_;
    cl::Buffer spectra_;
    cl::Buffer medians_;
    cl::Buffer levels_; // at first, the logarithms that the blocks give
};

VoltageRows::VoltageRows(DeviceCells& cells)
    : cells_(cells), plan_(cells.plan), rule_(level_rule(plan_)), block_bins_(rule_.blocks.size / plan_.bin_columns),
      blocks_(plan_.axes.bins() / block_bins_), streams_(plan_.axes.recording().group_streams()),
      most_frames_(frames_at_once(plan_, cells.device.has_own_memory())),
      fft_(cells.device, plan_.axes.transform(plan_.window)), measure_blocks_(cells.program, "measure_blocks"),
      take_medians_(cells.program, "take_medians"), raise_at_steps_(cells.program, "raise_at_steps"),
      take_loudness_(cells.program, "take_loudness"), add_rows_(cells.program, "add_rows"),
      spectra_(cells.device.make_buffer(most_frames_ * frame_points(plan_) * sizeof(cl_float2))),
      medians_(cells.device.make_buffer(most_frames_ * streams_ * blocks_ * sizeof(float))),
      levels_(cells.device.make_buffer(most_frames_ * streams_ * blocks_ * sizeof(float))) {}

PowerWindow::Filler VoltageRows::make_filler() {
    return [this, own = std::make_shared<GrowingBuffer<float>>()](SampleBuffer& buffer, const RowBatch& batch) {
        const cl::Buffer& samples = buffer.on_device_when_uploaded();
        std::size_t spectra = 0;
        for (const RowBatch::Row& row : batch.rows)
            spectra += row.frames.size() * batch.live.size();
        return with_device_errors([&] {
            TwinBuffer<float>& loudness = own->with_room(cells_, spectra);
            cells_.run([&] {
                enqueue(samples, batch, loudness.on_device());
                loudness.download(spectra);
            });
            return loudness_of_rows(plan_, batch, loudness.on_host());
        });
    };
}

void VoltageRows::send(const fft::Queue& queue, const RowBatch& batch, Column first_column) {
    std::vector<fft::ChirpedFrame> frames;
    for (std::size_t chirp = 0; chirp < plan_.chirps.size(); ++chirp) {
        const std::array chirps{chirp_for(plan_, chirp, false), chirp_for(plan_, chirp, true)};
        for (const RowBatch::Row& row : batch.rows)
            for (const std::uint32_t frame : row.frames)
                frames.insert(frames.end(), {{chirps[0], frame}, {chirps[1], frame}});
    }
    std::vector<cl_uint> rows;
    for (const RowBatch::Row& row : batch.rows) {
        const cl_uint first = rows.empty() ? 0 : rows.back();
        rows.insert(rows.end(), {static_cast<cl_uint>(row.row - batch.rows[0].row), first,
                                 first + static_cast<cl_uint>(row.frames.size())});
    }
    std::vector<cl_int4> channels;
    for (const RowBatch::Channel& channel : batch.channels)
        channels.push_back({{static_cast<cl_int>(channel.channel * plan_.axes.recording().polarizations),
                             static_cast<cl_int>(channel.origin - first_column),
                             static_cast<cl_int>(channel.columns.first - channel.origin),
                             static_cast<cl_int>(channel.columns.end - channel.origin)}});
    frames_.send(queue, std::move(frames));
    rows_.send(queue, std::move(rows));
    channels_.send(queue, std::move(channels));
    live_.send(queue, batch.live);
}

void VoltageRows::enqueue_levels(const fft::Queue& queue, std::size_t frames) {
    fft::set_arguments(measure_blocks_, 0, spectra_, as_uint(plan_.axes.fft_size()),
                       as_uint(plan_.axes.band().first_bin), as_uint(block_bins_), rule_.first_guess, rule_.kept_below,
                       rule_.lost_above, rule_.kept_to_all, levels_);
    queue.launch(measure_blocks_, {blocks_ * block_items, streams_, frames}, {block_items, 1, 1});
    const std::size_t count = frames * streams_ * blocks_;
    fft::set_arguments(take_medians_, 0, levels_, as_uint(blocks_), as_uint(count), rule_.error, medians_);
    launch_along(queue, take_medians_, count);
    fft::set_arguments(raise_at_steps_, 0, medians_, as_uint(blocks_), as_uint(count), rule_.error, levels_);
    launch_along(queue, raise_at_steps_, count);
}

void VoltageRows::enqueue(const cl::Buffer& samples, const RowBatch& batch, const cl::Buffer& loudness) {
    const fft::Queue& queue = cells_.queue;
    send(queue, batch, cells_.window.first);
    Columns hull{std::numeric_limits<Column>::max(), 0};
    for (const RowBatch::Channel& channel : batch.channels)
        hull = {std::min(hull.first, channel.columns.first - channel.origin),
                std::max(hull.end, channel.columns.end - channel.origin)};
    std::vector<std::size_t> row_of; // [frame]
    for (std::size_t row = 0; row < batch.rows.size(); ++row)
        row_of.insert(row_of.end(), batch.rows[row].frames.size(), row);

    for (std::size_t chirp = 0; chirp < plan_.chirps.size(); ++chirp)
        for (std::size_t first = 0; first < row_of.size(); first += most_frames_) {
            const std::size_t frames = std::min(most_frames_, row_of.size() - first);
            fft_.enqueue(queue,
                         {samples, frames_.on_device(), 2 * (chirp * row_of.size() + first), 2 * frames, spectra_});
            enqueue_levels(queue, frames);
            if (chirp == 0) {
                fft::set_arguments(take_loudness_, 0, levels_, as_uint(blocks_), as_uint(frames * streams_),
                                   as_uint(first * streams_), loudness);
                launch_along(queue, take_loudness_, frames * streams_);
            }
            fft::set_arguments(add_rows_, 0, spectra_, as_uint(plan_.axes.fft_size()),
                               as_uint(plan_.axes.band().first_bin), as_uint(streams_),
                               as_uint(plan_.axes.recording().polarizations), live_.on_device(), levels_,
                               as_uint(block_bins_), as_uint(blocks_), channels_.on_device(), as_uint(hull.first),
                               rows_.on_device(), as_uint(row_of[first]), as_uint(first), as_uint(frames),
                               cells_.buffer, as_uint(chirp * plan_.rows + batch.rows[0].row), cl_ulong{cells_.pitch});
            launch_along(queue, add_rows_, hull.size(), batch.channels.size(),
                         row_of[first + frames - 1] + 1 - row_of[first]);
        }
}

} // namespace

std::unique_ptr<DeviceRows> make_voltage_rows(DeviceCells& cells) {
    return std::make_unique<VoltageRows>(cells);
}

std::uint64_t voltage_rows_bytes(const TrackPlan& plan) {
    return plan.stored()
               ? 0
               : 2 * frames_at_once(plan, false) * frame_points(plan) * sizeof(cl_float2); // with the FFT's own
}

} // namespace ozma::drift
