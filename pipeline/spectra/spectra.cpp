#include "pipeline/spectra/spectra.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/run/driver.hpp"
#include "pipeline/spectra/row_writer.hpp"
#include "pipeline/stages/spectra/device_spectra.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

#include <fmt/core.h>

#include <bit>
#include <deque>
#include <future>
#include <numeric>

namespace ozma {
namespace {

constexpr double tile_bytes = 16 << 20;
constexpr double max_group_bytes = 40 << 20;
// Fetching and adding a long row costs more than its transform, so a tile should sum a few spectra into it.
constexpr std::size_t wanted_depth = 8;
constexpr std::size_t efficient_write_bytes = 4096;

Axes lead_axes(const RecordingInfo& info, const SpectraSettings& settings) {
    check_window(info, settings.window);
    std::vector<std::size_t> sizes;
    for (const ProductRequest& product : settings.products)
        sizes.push_back(choose_fft_size(info, settings.selection, product.fft_size));
    const std::size_t largest = std::ranges::max(sizes);
    for (const std::size_t size : sizes) {
        if (largest % size != 0)
            throw InputError(fmt::format(
                "in one pass every FFT size must divide the largest, and {} does not divide {}", size, largest));
        if (!info.spectra && !info.sample_format.complex && size < 2)
            throw InputError("has real samples, which take an FFT of at least 2");
    }
    Axes axes(info, largest, settings.selection);
    if (std::ranges::any_of(axes.runs(),
                            [&](const Axes::Run& run) { return run.retune_hz != axes.runs().front().retune_hz; }))
        throw InputError("is retuned, and a filterbank has one band; choose one tuning with --time-range");
    return axes;
}

// A tile takes enough lanes that its rows are written in long pieces, and as much time as keeps its samples, its
// rows and its lists of frames within bounds.
TileShape tile_shape(const Axes& lead, const std::vector<Product>& products) {
    const RecordingInfo& info = lead.recording();
    double frame_bytes = 0; // for one lane and one of the lead's spectra
    std::size_t narrowest = lead.bins();
    std::size_t common_size = lead.fft_size();
    std::size_t depth = 1;
    for (const Product& product : products) {
        const double frames = to_double(lead.fft_size()) / to_double(product.axes().fft_size());
        const double row_bytes =
            to_double(info.group_channels * (product.width() * sizeof(float) + sizeof(std::uint64_t)) + 24);
        frame_bytes +=
            frames * (row_bytes / to_double(product.request().integration) + to_double(8 * (info.group_streams() + 1)));
        narrowest = std::min(narrowest, product.width());
        if (product.axes().fft_size() == lead.fft_size())
            depth = std::max<std::size_t>(depth, std::min<std::uint64_t>(product.request().integration, wanted_depth));
        common_size = std::gcd(common_size, product.axes().fft_size());
    }
    frame_bytes = std::max(frame_bytes, to_double(info.group_bytes(lead.fft_size())));

    const auto fitting = [&](double bytes) {
        return std::max<std::size_t>(1, static_cast<std::size_t>(bytes / frame_bytes));
    };
    const std::size_t wanted = fft::divide_up(efficient_write_bytes, narrowest * info.group_channels * sizeof(float));
    const std::size_t lanes = info.groups_share_pages
                                  ? lead.lanes().size()
                                  : std::min({wanted, lead.lanes().size(), fitting(tile_bytes / to_double(depth))});
    const std::size_t deep_enough = std::min(depth, fitting(max_group_bytes / to_double(lanes)));
    const std::size_t frames =
        std::min<std::uint64_t>(std::max(deep_enough, fitting(tile_bytes / to_double(lanes))), lead.spectra() + 1);
    const std::size_t byte_frames = lead.fft_size() * info.step_bits() % 8 == 0 ? 1 : 8;
    return {lanes, fft::round_up(frames, byte_frames) * lead.fft_size(), common_size, true};
}

SpectraSpec spec_for(const Product& product, const Axes& lead, const TileShape& shape, Window window) {
    const Axes& axes = product.axes();
    const std::size_t spectra = shape.samples / axes.fft_size();
    SpectraSpec spec{.transform = axes.transform(make_window(window, axes.fft_size())),
                     .band = axes.band(),
                     .buffer_frames = shape.lanes * spectra,
                     .job_samples = lead.samples(),
                     .is_stored = axes.recording().spectra.has_value()};
    spec.max_rows =
        std::clamp<std::size_t>(spec.fitting_rows(), 1, fft::divide_up(spectra, product.request().integration));
    return spec;
}

// The files, and what writes to them.
struct Outputs {
    Outputs(const Tiling& tiling, const std::vector<Product>& products, std::span<const std::size_t> subbands) {
        for (const Product& product : products) {
            const std::size_t columns =
                tiling.shape().lanes * product.axes().recording().group_channels * product.width();
            const bool is_narrow =
                columns < product.header().channels && columns * sizeof(float) < efficient_write_bytes;
            writers.emplace_back(
                product, subbands,
                files.emplace_back(product.request().path, product.request().format, product.header(),
                                   is_narrow ? FilterbankFile::Pieces::narrow : FilterbankFile::Pieces::wide));
        }
    }

    std::deque<FilterbankFile> files;
    std::vector<RowWriter> writers;
};

// Taking the files' room lasts as long as starting and testing a device, so it is done meanwhile.
using LaterOutputs = std::shared_future<std::unique_ptr<Outputs>>;

// Sums each tile's spectra into every product's rows.
class ProductsConsumer final : public Consumer {
public:
    ProductsConsumer(const Tiling& tiling, const std::vector<Product>& products, LaterOutputs outputs,
                     const SpectraSettings& settings, const Backend& backend, const Observer& observer)
        : tiling_(tiling), products_(products), outputs_(std::move(outputs)), execution_(settings.execution),
          backend_(backend), observer_(observer) {
        for (const Product& product : products)
            specs_.push_back(spec_for(product, tiling.axes(), tiling.shape(), settings.window));
    }

    [[nodiscard]] Access access() const override { return {.uploads_tiles = backend_.device != nullptr}; }

    void claim_memory(MemoryPlan& plan) override {
        const TileShape& shape = tiling_.shape();
        for (std::size_t i = 0; i < products_.size(); ++i) {
            const Axes& axes = products_[i].axes();
            const std::uint64_t integration = products_[i].request().integration;
            const std::uint64_t row_bytes =
                shape.lanes * axes.recording().group_channels * (axes.bins() + 2) * sizeof(float);
            const std::uint64_t spectra = shape.samples / axes.fft_size();
            const bool has_one_row = integration % spectra == 0 && axes.runs().size() == 1;
            const bool has_whole_rows = integration == 1 || (spectra % integration == 0 && axes.runs().size() == 1);
            plan.fixed += 4 * row_bytes;
            plan.per_thread += shared_stage_bytes(specs_[i], backend_);
            const std::uint64_t stage_bytes = spectra_stage_bytes(specs_[i], execution_);
            const bool checks_seldom = backend_.device && !execution_.verify && integration > 1 && !specs_[i].is_stored;
            plan.fixed += checks_seldom ? stage_bytes + specs_[i].bytes_of(std::min(integration, spectra)) : 0;
            if (adds_on_device(i)) {
                const std::uint64_t sums_bytes = shape.lanes * specs_[i].row_size() * sizeof(float);
                plan.fixed += sums_bytes;
                plan.per_result += backend_.device->has_own_memory() ? 0 : sums_bytes;
                plan.per_thread += checks_seldom ? 0 : stage_bytes;
                continue;
            }
            plan.per_thread += (checks_seldom ? summing_stage_bytes(specs_[i]) : stage_bytes) +
                               (has_one_row ? 1 : spectra / integration + 2) * row_bytes +
                               shape.lanes * spectra * sizeof(std::uint32_t);
            plan.per_result += has_whole_rows ? 0 : (has_one_row ? 1 : 2) * row_bytes;
        }
    }

    void start(const Allocation& allocation) override {
        makers_.resize(specs_.size());
        run_all(specs_.size(), allocation.cores,
                [&](std::size_t i) { makers_[i].emplace(backend_, specs_[i], execution_.checks()); });
        stages_.resize(allocation.readers);
        for (std::size_t i = 0; i < specs_.size(); ++i)
            device_sums_.push_back(adds_on_device(i) ? std::make_shared<DeviceSums>(
                                                           backend_.device, specs_[i].row_size(), execution_.checks())
                                                     : nullptr);
    }

    // All tiles of a segment may be waiting for its first, with their sums on the device.
    std::optional<Segment> next_segment() override {
        std::uint64_t bytes = 1; // of each
        for (std::size_t i = 0; i < specs_.size(); ++i)
            bytes += adds_on_device(i) ? tiling_.shape().lanes * specs_[i].row_size() * sizeof(float) : 0;
        const std::uint64_t room = bytes > 1 ? backend_.device->memory_bytes() / 4 : tiling_.tiles();
        Segment all{std::vector<std::uint64_t>(
            std::min(tiling_.tiles() - tiles_done_, std::max<std::uint64_t>(room / bytes, 1)))};
        std::iota(all.tiles.begin(), all.tiles.end(), tiles_done_);
        return all.tiles.empty() ? std::nullopt : std::optional(std::move(all));
    }

    Commit take_tile(Block& block, std::size_t reader) override {
        const Timed timed("spectra");
        std::vector<std::vector<RowPart>> parts; // [product]
        std::uint64_t lost = 0;                  // of the first product's spectra
        while (stages_[reader].size() < makers_.size())
            stages_[reader].push_back(makers_[stages_[reader].size()]->make(block.buffer));
        std::vector<RowWriter>& writers = outputs_.get()->writers;
        for (std::size_t i = 0; i < products_.size(); ++i) {
            const std::vector<LoadedLane>& lanes = block.lanes(products_[i].axes());
            const std::size_t spectra = block.bytes.tile.pieces.front().samples / products_[i].axes().fft_size();
            parts.push_back(
                writers[i].write_tile(*stages_[reader][i], specs_[i], lanes, spectra, device_sums_[i].get()));
            for (const LoadedLane& lane : lanes)
                lost += i == 0 ? spectra - lane.frames.size() : 0;
        }
        return [this, &writers, lost, parts = std::move(parts)]() mutable {
            for (std::size_t i = 0; i < writers.size(); ++i)
                for (RowPart& part : parts[i])
                    writers[i].add(std::move(part));
            lost_spectra_ += lost;
            observer_.progress(to_double(++tiles_done_) / to_double(tiling_.tiles()));
        };
    }

    void publish() {
        const Timed timed("writing");
        for (const auto& stages : stages_)
            std::ranges::for_each(stages, &SpectraStage::finish_checks);
        if (lost_spectra_ > 0)
            observer_.warning(fmt::format(
                "{} spectra lack some samples, or hold a run of zeros; their rows are made from the rest, or are zero",
                lost_spectra_));
        Outputs& outputs = *outputs_.get();
        std::ranges::for_each(outputs.writers, &RowWriter::finish);
        for (FilterbankFile& file : outputs.files)
            file.finish(execution_.cores());
        const auto held = hold_interrupts();
        for (FilterbankFile& file : outputs.files)
            file.draft().publish();
    }

private:
    // Where a tile holds only a part of a wide row, fetching that would take longer than making it.
    [[nodiscard]] bool adds_on_device(std::size_t product) const {
        constexpr std::size_t wide_row = 65536;
        const SpectraSpec& spec = specs_[product];
        return backend_.device && spec.row_size() >= wide_row &&
               products_[product].request().integration > spec.buffer_frames / tiling_.shape().lanes;
    }

    const Tiling& tiling_;
    const std::vector<Product>& products_;
    const LaterOutputs outputs_;
    const ExecutionOptions& execution_;
    const Backend& backend_;
    const Observer& observer_;
    std::vector<SpectraSpec> specs_; // [product], as are the next two
    std::deque<std::optional<SpectraStages>> makers_;
    std::vector<std::shared_ptr<DeviceSums>> device_sums_;
    std::vector<std::vector<std::unique_ptr<SpectraStage>>> stages_; // [reader][product]
    std::uint64_t tiles_done_ = 0;
    std::uint64_t lost_spectra_ = 0;
};

} // namespace

SpectraJob::SpectraJob(const Recording& recording, SpectraSettings settings)
    : recording_(recording), settings_(std::move(settings)),
      lead_(with_file_context(recording.info.name, [&] { return lead_axes(recording.info, settings_); })) {
    for (std::size_t subband = 0; subband < lead_.subbands(); ++subband)
        if (!lead_.wanted_bins(subband).empty())
            subbands_.push_back(subband);
    for (const ProductRequest& request : settings_.products)
        with_file_context(recording.info.name,
                          [&] { products_.emplace_back(request, lead_, subbands_, settings_.selection); });
}

std::string SpectraJob::run(const Observer& observer) const {
    const Tiling tiling(lead_, tile_shape(lead_, products_));
    const auto begin_outputs = [&]() -> LaterOutputs {
        return std::async(std::launch::async, [&] { return std::make_unique<Outputs>(tiling, products_, subbands_); });
    };
    LaterOutputs early = begin_outputs(); // a device that fails takes these with it
    std::string device;
    const auto write = [&](const Backend& backend) {
        device = backend.name;
        ProductsConsumer consumer(tiling, products_, early.valid() ? std::move(early) : begin_outputs(), settings_,
                                  backend, observer);
        Driver({recording_, tiling}, {&consumer}, backend, settings_.execution).run(observer, [&] {
            observer.progress(0);
        });
        std::ranges::for_each(recording_.warnings_from_reading(), observer.warning);
        consumer.publish();
    };
    const auto needs_fftw = [](const Product& product) {
        return product.axes().fft_size() < fft::min_size || !std::has_single_bit(product.axes().fft_size());
    };
    if (recording_.info.spectra) {
        write(Backend::without_fft());
    } else if (std::ranges::any_of(products_, needs_fftw)) {
        if (settings_.execution.device.kind != DeviceChoice::Kind::cpu)
            observer.notice("an FFT size that is not a power of two from 2 on runs on FFTW");
        write({});
    } else {
        run_on_device(settings_.execution, observer, write);
    }
    return device;
}

} // namespace ozma
