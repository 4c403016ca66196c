// Rows of stored spectra on a device. It measures the blocks and divides by the level. In between, the host traces that
// level through the blocks' means by the code that it uses on its own, and looks at the values only on edges.
#include "pipeline/stages/track_sum/device_rows.hpp"

namespace ozma::drift {
namespace {

class StoredRows final : public DeviceRows {
public:
    explicit StoredRows(DeviceCells& cells);

    PowerWindow::Filler make_filler() override {
        return [this, own = std::make_shared<Workspace>()](SampleBuffer& buffer, const RowBatch& batch) {
            return with_device_errors([&] { return fill(*own, buffer, batch); });
        };
    }

private:
    // One thread's. stored_rows.cl says what the table and the levels hold.
    struct Workspace {
        GrowingBuffer<cl_uint> table;
        GrowingBuffer<float> levels; // at first, the blocks' logarithms
    };

    // What the host makes of the blocks.
    struct Levels {
        std::vector<float> values;
        std::vector<cl_uint> edges;  // empty if there is none
        std::vector<float> loudness; // [listed frame]
    };

    std::vector<float> fill(Workspace& own, SampleBuffer& buffer, const RowBatch& batch);
    Levels trace(const SampleBuffer& buffer, const RowBatch& batch, std::span<const cl_uint> frames,
                 std::span<const float> logs) const;

    DeviceCells& cells_;
    std::size_t bins_;
    PowerRule rule_;
    std::size_t blocks_;
    std::size_t ramps_;
    cl::Buffer block_firsts_;
    cl::Buffer ramp_firsts_;
    cl::Kernel measure_blocks_;
    cl::Kernel fill_rows_;
};

template <typename First>
cl::Buffer make_firsts(const fft::Device& device, std::size_t count, First first) {
    std::vector<cl_uint> firsts;
    for (std::size_t i = 0; i <= count; ++i)
        firsts.push_back(as_uint(first(i)));
    return device.make_buffer(std::move(firsts), CL_MEM_READ_ONLY);
}

StoredRows::StoredRows(DeviceCells& cells)
    : cells_(cells), bins_(cells.plan.axes.bins()), rule_(level_rule(cells.plan)), blocks_(rule_.blocks.count(bins_)),
      ramps_(blocks_ + 1),
      block_firsts_(make_firsts(cells.device, blocks_, [&](std::size_t i) { return rule_.blocks.first(i, bins_); })),
      ramp_firsts_(make_firsts(cells.device, ramps_, [&](std::size_t i) { return rule_.blocks.ramp_first(i, bins_); })),
      measure_blocks_(cells.program, "measure_stored_blocks"), fill_rows_(cells.program, "fill_stored_rows") {}

StoredRows::Levels StoredRows::trace(const SampleBuffer& buffer, const RowBatch& batch, std::span<const cl_uint> frames,
                                     std::span<const float> logs) const {
    Levels levels{std::vector<float>(frames.size() * (ramps_ + 1)), {}, {}};
    std::vector<float> blanked;
    std::vector<float> on_edges;
    for (std::size_t listed = 0; listed < frames.size(); ++listed) {
        const std::vector<float> nodes = level_nodes(logs.subspan(listed * blocks_, blocks_), rule_);
        std::ranges::copy(nodes, &levels.values[listed * (ramps_ + 1)]);
        const std::vector<std::size_t> ramps = ramps_on_edges(nodes, rule_);
        if (!ramps.empty()) {
            const std::span<const std::byte> bytes =
                buffer.on_host_with(frames[listed] * bins_ * sizeof(float), bins_ * sizeof(float));
            on_edges.resize(bins_);
            fill_edges(stored_powers(bytes, bins_, frames[listed], batch.is_blank, blanked), nodes, rule_, ramps,
                       on_edges);
            levels.edges.resize(frames.size() * ramps_);
        }
        for (const std::size_t ramp : ramps) {
            levels.edges[listed * ramps_ + ramp] = as_uint(levels.values.size());
            levels.values.insert(levels.values.end(), on_edges.data() + rule_.blocks.ramp_first(ramp, bins_),
                                 on_edges.data() + rule_.blocks.ramp_first(ramp + 1, bins_));
        }
        levels.loudness.push_back(spectrum_loudness(nodes));
    }
    return levels;
}

// A lane of stored spectra has one channel.
std::vector<float> StoredRows::fill(Workspace& own, SampleBuffer& buffer, const RowBatch& batch) {
    const cl::Buffer& spectra = buffer.on_device();
    fft::sleep_until_done(buffer.queue());
    const cl::Buffer blanks = batch.blank_bits != nullptr ? *batch.blank_bits : cl::Buffer();
    std::vector<cl_uint> frames;
    std::vector<cl_uint> rows;
    for (const RowBatch::Row& row : batch.rows) {
        rows.insert(rows.end(), {as_uint(row.row), as_uint(frames.size()), as_uint(frames.size() + row.frames.size())});
        frames.insert(frames.end(), row.frames.begin(), row.frames.end());
    }

    TwinBuffer<cl_uint>& listed = own.table.with_room(cells_, frames.size());
    TwinBuffer<float>& logs = own.levels.with_room(cells_, frames.size() * (ramps_ + 1));
    cells_.run([&] {
        fft::set_arguments(measure_blocks_, 0, spectra, blanks, as_uint(bins_), listed.upload(frames), block_firsts_,
                           as_uint(blocks_), rule_.first_guess, rule_.kept_below, rule_.lost_above, rule_.kept_to_all,
                           rule_.error, logs.on_device());
        launch_along(cells_.queue, measure_blocks_, blocks_, frames.size());
        logs.download(frames.size() * blocks_);
    });
    const Levels levels = trace(buffer, batch, frames, logs.on_host());

    std::vector<cl_uint> entries = frames;
    entries.insert(entries.end(), rows.begin(), rows.end());
    const std::size_t first_edge = levels.edges.empty() ? 0 : entries.size();
    entries.insert(entries.end(), levels.edges.begin(), levels.edges.end());
    TwinBuffer<cl_uint>& table = own.table.with_room(cells_, entries.size());
    TwinBuffer<float>& values = own.levels.with_room(cells_, levels.values.size());
    std::ranges::copy(levels.values, values.on_host().begin());
    const RowBatch::Channel& channel = batch.channels.front();
    cells_.run([&] {
        values.upload(levels.values.size());
        cells_.set_arguments(fill_rows_, spectra, blanks, as_uint(bins_), table.upload(entries), as_uint(frames.size()),
                             as_uint(first_edge), ramp_firsts_, as_uint(ramps_), values.on_device(),
                             static_cast<float>(cells_.plan.gamma_shape), cells_.index_of(channel.origin),
                             as_uint(channel.columns.first - channel.origin),
                             as_uint(channel.columns.end - channel.origin));
        launch_along(cells_.queue, fill_rows_, ramps_ * ramp_items, batch.rows.size());
    });
    return loudness_of_rows(cells_.plan, batch, levels.loudness);
}

} // namespace

std::unique_ptr<DeviceRows> make_stored_rows(DeviceCells& cells) {
    return std::make_unique<StoredRows>(cells);
}

} // namespace ozma::drift
