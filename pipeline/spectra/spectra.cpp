#include "pipeline/spectra/spectra.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/spectra/row_writer.hpp"
#include "pipeline/stages/spectra/fftw_backend.hpp"
#include "pipeline/stages/spectra/stored_backend.hpp"

#include <fmt/core.h>

#include <bit>
#include <deque>
#include <numeric>

namespace ozma {
namespace {

constexpr double tile_bytes = 16 << 20;
constexpr double max_group_bytes = 40 << 20;
// Fetching and adding a long row costs more than its transform, so a tile should sum a few spectra into it.
constexpr std::size_t wanted_depth = 4;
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
    const std::size_t lanes =
        info.groups_share_pages ? lead.lanes().size()
                                : std::min({wanted, lead.lanes().size(), fitting(max_group_bytes / to_double(depth))});
    const std::size_t deep_enough = std::min(depth, fitting(max_group_bytes / to_double(lanes)));
    const std::size_t frames =
        std::min<std::uint64_t>(std::max(deep_enough, fitting(tile_bytes / to_double(lanes))), lead.spectra() + 1);
    const std::size_t byte_frames = lead.fft_size() * info.step_bits() % 8 == 0 ? 1 : 8;
    return {lanes, fft::divide_up(frames, byte_frames) * byte_frames * lead.fft_size(), common_size, true};
}

SpectraSpec spec_for(const Product& product, const Axes& lead, const TileShape& shape, Window window) {
    const Axes& axes = product.axes();
    const std::size_t spectra = shape.samples / axes.fft_size();
    SpectraSpec spec{.transform = axes.transform(make_window(window, axes.fft_size())),
                     .band = axes.band(),
                     .buffer_frames = shape.lanes * spectra,
                     .job_samples = lead.samples()};
    spec.max_rows =
        std::clamp<std::size_t>(spec.fitting_rows(), 1, fft::divide_up(spectra, product.request().integration));
    return spec;
}

MemoryNeeds memory_needs(const std::vector<Product>& products, const std::vector<SpectraSpec>& specs,
                         const TileShape& shape, const ExecutionOptions& execution) {
    MemoryNeeds needs;
    for (std::size_t i = 0; i < products.size(); ++i) {
        const Axes& axes = products[i].axes();
        const std::uint64_t row_bytes =
            shape.lanes * axes.recording().group_channels * (axes.bins() + 2) * sizeof(float);
        needs.fixed += 3 * row_bytes;
        needs.per_thread += spectra_stage_bytes(specs[i], execution) +
                            (shape.samples / axes.fft_size() / products[i].request().integration + 4) * row_bytes;
        needs.per_result += products[i].request().integration > 1 ? 2 * row_bytes : 0;
    }
    return needs;
}

struct TileResult {
    std::vector<std::vector<RowPart>> parts; // [product]
    std::uint64_t lost_spectra = 0;          // of the first product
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

void SpectraJob::write_on(std::shared_ptr<Backend> backend, const Observer& observer) const {
    const Tiling tiling(lead_, tile_shape(lead_, products_));
    std::vector<SpectraSpec> specs;
    for (const Product& product : products_)
        specs.push_back(spec_for(product, lead_, tiling.shape(), settings_.window));
    const Parallelism parallelism = fit_in_memory(memory_needs(products_, specs, tiling.shape(), settings_.execution),
                                                  *backend, settings_.execution, observer);

    std::deque<FilterbankFile> files;
    std::vector<RowWriter> writers;
    for (const Product& product : products_)
        writers.emplace_back(product, subbands_,
                             files.emplace_back(product.request().path, product.request().format, product.header()));
    if (!recording_.info.spectra)
        backend = distrusted(std::move(backend), specs, settings_.execution);

    const auto work_on = [&](const std::vector<std::unique_ptr<SpectraStage>>& engines, std::uint64_t index) {
        const TileBytes tile = tiling.read(recording_, index, engines.front()->samples());
        TileResult result;
        for (std::size_t i = 0; i < products_.size(); ++i) {
            if (i > 0)
                std::ranges::copy(tile.bytes, engines[i]->samples().begin());
            engines[i]->load(tile.bytes.size());
            const std::vector<LoadedLane> lanes = tiling.frames_of(tile, products_[i].axes());
            const std::size_t spectra = tile.tile.pieces.front().samples / products_[i].axes().fft_size();
            result.parts.push_back(writers[i].write_tile(*engines[i], specs[i], lanes, spectra));
            for (const LoadedLane& lane : lanes)
                result.lost_spectra += i == 0 ? spectra - lane.frames.size() : 0;
        }
        return result;
    };

    std::uint64_t done = 0;
    std::uint64_t lost_spectra = 0;
    observer.progress(0);
    run_in_order(
        tiling.tiles(), parallelism,
        [&] {
            std::vector<std::unique_ptr<SpectraStage>> engines;
            engines.reserve(specs.size());
            for (const SpectraSpec& spec : specs)
                engines.push_back(backend->make_engine(spec));
            return [&, own = std::move(engines)](std::uint64_t index) { return work_on(own, index); };
        },
        [&](TileResult result) {
            for (std::size_t i = 0; i < writers.size(); ++i)
                for (RowPart& part : result.parts[i])
                    writers[i].add(std::move(part));
            lost_spectra += result.lost_spectra;
            observer.progress(to_double(++done) / to_double(tiling.tiles()));
        });
    std::ranges::for_each(recording_.warnings_from_reading(), observer.warning);
    if (lost_spectra > 0)
        observer.warning(fmt::format(
            "{} spectra lack some samples, or hold a run of zeros; their rows are made from the rest, or are zero",
            lost_spectra));

    std::ranges::for_each(writers, &RowWriter::finish);
    for (FilterbankFile& file : files)
        file.draft().finish();
    const auto held = hold_interrupts();
    for (FilterbankFile& file : files)
        file.draft().publish();
}

std::string SpectraJob::run(const Observer& observer) const {
    std::unique_ptr<Backend> backend;
    if (recording_.info.spectra) {
        backend = make_stored_backend();
    } else if (std::ranges::any_of(products_, [](const Product& product) {
                   return product.axes().fft_size() < fft::min_size || !std::has_single_bit(product.axes().fft_size());
               })) {
        if (settings_.execution.device.kind != DeviceChoice::Kind::cpu)
            observer.notice("an FFT size that is not a power of two from 2 on runs on FFTW");
        backend = make_fftw_backend();
    }
    std::string device;
    run_on_device(std::move(backend), settings_.execution, observer, [&](std::unique_ptr<Backend> chosen) {
        device = chosen->name();
        write_on(std::move(chosen), observer);
    });
    return device;
}

} // namespace ozma
