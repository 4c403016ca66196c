#include "fft/twiddles.hpp"
#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/device_traits.hpp"
#include "pipeline/stages/fourier/plane.hpp"

#include <cstring>

namespace ozma::dispersed {
namespace {

constexpr std::size_t hits_room = 16384;
// A card takes longer to start a work-group than to sum one column with it.
constexpr std::size_t summed_columns = 4;

// A work-item holds its points twice over. With 32 of them, other makers' cards have too few registers for that.
fft::Layout plane_layout(const fft::Device& device, const AccelGrid& grid) {
    constexpr std::size_t least_items = 64;
    const std::size_t points = device.limits().ptx || device.limits().group_items < grid.block / 16 ? 32 : 16;
    return {.passes = {{.line = grid.block,
                        .block = grid.block,
                        .points = points,
                        .group_blocks = std::max<std::size_t>(least_items * points / grid.block, 1)}},
            .ptx = device.limits().ptx};
}

cl::Program build_plane_kernels(fft::Device& device, const AccelGrid& grid) {
    fft::Definitions define;
    define.add("OVERSAMPLING", grid.oversampling);
    define.add("MARGIN", grid.margin);
    define.add("STAGES", grid.stages);
    define.add("WEDGE", wedge_trials);
    define.add("CELL", cell_columns);
    define.add("MOST_POWERS", max_harmonics);
    define.add("GROUP", plain_group_items(device));
    define.add("SUMMED", summed_columns);
    fft::Source source = fft::block_source(plane_layout(device, grid), device.has_fma());
    source.text.append(define.text()).append(kernels::acceleration);
    return device.build(source);
}

class DevicePlane final : public Plane {
public:
    DevicePlane(fft::Device& device, const AccelGrid& grid, const PlaneLimits& limits)
        : grid_(grid), limits_(limits), pass_(plane_layout(device, grid).passes.front()), pitch_(grid.pitch()),
          queue_(device.make_queue()), program_(build_plane_kernels(device, grid)),
          twiddles_(device.make_buffer(fft::make_twiddles(plane_layout(device, grid)), CL_MEM_READ_ONLY)),
          filters_(device.make_buffer(grid.filters(), CL_MEM_READ_ONLY)),
          slopes_(device.make_buffer(grid.slopes(), CL_MEM_READ_ONLY)),
          sum_limits_(device.make_buffer(limits.sums, CL_MEM_READ_ONLY)), spectrum_(device, queue_, grid.bins),
          plane_(device.make_buffer(pitch_ * grid.wedges.front().trials())),
          best_(device.make_buffer(std::vector<cl_uint>(grid.stages * grid.stage_cells()))),
          hits_(device.make_buffer(hits_room * sizeof(PlaneHit))), count_(device, queue_, 1) {
        count_.upload(std::array<cl_uint, 1>{});
    }

    void load(std::span<const std::complex<float>> spectrum) override {
        with_device_errors([&] {
            queue_.finish();
            spectrum_.upload(spectrum);
        });
    }

    std::vector<PlaneHit> search(std::size_t index) override {
        return with_device_errors([&] {
            const Wedge& wedge = *(last_ = &grid_.wedges[index]);
            const cl_uint first = as_uint(grid_.fundamentals.first);
            fft::set_arguments(correlate_, 0, spectrum_.on_device(), as_uint(grid_.bins), twiddles_, filters_,
                               as_uint(grid_.zero_z()), as_uint(grid_.zero_w()), slopes_, as_uint(index),
                               as_uint(wedge.trials()), limits_.single, limits_.scale(), first, as_uint(wedge.columns),
                               plane_, as_uint(pitch_), best_);
            queue_.launch(correlate_, grid_.blocks(wedge) * grid_.oversampling * pass_.items(), pass_.group_items());
            const std::size_t across = fft::divide_up(wedge.columns, plain_group_items(queue_) * summed_columns);
            fft::set_arguments(sum_harmonics_, 0, plane_, as_uint(pitch_), as_uint(wedge.columns), as_uint(across),
                               first, as_uint(grid_.fundamentals.end), sum_limits_, best_,
                               as_uint(pitch_ / cell_columns));
            if (across > 0 && grid_.stages > 1)
                launch_groups(queue_, sum_harmonics_, across * wedge.trials() / 4);
            return collect();
        });
    }

    std::vector<PlaneColumn> powers() override {
        std::vector<PlaneColumn> columns(pitch_);
        std::vector<cl_uint> words(last_->columns);
        for (std::size_t row = 0; row < last_->trials() / 4; ++row) {
            with_device_errors([&] { read_back(queue_, plane_, row * pitch_, std::span(words)); });
            for (std::size_t i = 0; i < words.size(); ++i)
                std::memcpy(&columns[i].at(4 * row), &words[i], sizeof(cl_uint));
        }
        return columns;
    }

private:
    // The count is 0 between calls.
    std::vector<PlaneHit> collect() {
        std::vector<PlaneHit> hits;
        for (bool has_more = true; has_more;) {
            fft::set_arguments(collect_hits_, 0, plane_, as_uint(pitch_), best_, as_uint(pitch_ / cell_columns),
                               count_.on_device(), hits_, as_uint(hits_room));
            launch_along(queue_, collect_hits_, grid_.stages * pitch_ / cell_columns);
            const std::span<const cl_uint> count = count_.download(1);
            queue_.wait_idle();
            queue_.finish();
            has_more = count[0] > hits_room;
            if (const std::size_t more = std::min<std::size_t>(count[0], hits_room); more > 0) {
                hits.resize(hits.size() + more);
                read_back(queue_, hits_, 0, std::span(hits).last(more));
                count_.upload(std::array<cl_uint, 1>{});
            }
        }
        std::ranges::sort(hits, {}, &PlaneHit::cell);
        return hits;
    }

    const AccelGrid& grid_;
    const PlaneLimits& limits_;
    fft::PassLayout pass_;
    std::size_t pitch_;
    fft::Queue queue_;
    cl::Program program_;
    cl::Kernel correlate_{program_, "correlate"};
    cl::Kernel sum_harmonics_{program_, "sum_harmonics"};
    cl::Kernel collect_hits_{program_, "collect_hits"};
    cl::Buffer twiddles_;
    cl::Buffer filters_;
    cl::Buffer slopes_;
    cl::Buffer sum_limits_;
    TwinBuffer<std::complex<float>> spectrum_;
    cl::Buffer plane_; // [trial / 4][pitch] words
    cl::Buffer best_;  // [stage][cell]
    cl::Buffer hits_;
    TwinBuffer<cl_uint> count_;
    const Wedge* last_ = nullptr;
};

} // namespace

std::unique_ptr<Plane> make_device_plane(fft::Device& device, const AccelGrid& grid, const PlaneLimits& limits) {
    return with_device_errors([&] { return std::make_unique<DevicePlane>(device, grid, limits); });
}

} // namespace ozma::dispersed
