#include "pipeline/search/pulse/resources.hpp"

#include "fft/device.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/condition/spectrogram.hpp"
#include "pipeline/stages/fold/folding.hpp"

namespace ozma::pulse {

Resources share_memory(const dispersed::DmPlan& plan, const dispersed::DedispersionTables& tables, MemoryNeeds needs,
                       double chunk_tiles, std::size_t sample_bits, const Backend& backend,
                       const ExecutionOptions& execution, const Observer& observer) {
    constexpr std::uint64_t events_bytes = 60'000'000; // that wait to be clustered, and the series they come from
    const dispersed::Band& band = plan.band;
    const fft::Device* const device = backend.opencl_device();
    const std::uint64_t size = plan.coherent ? plan.coherent->size : 0;
    const std::uint64_t samples = plan.chunk_samples + size - (plan.coherent ? plan.coherent->step : 0);
    const std::uint64_t values = band.streams() * samples * (plan.coherent ? 2 : 1) * sizeof(float);
    const std::uint64_t frames =
        plan.coherent ? band.streams() * plan.coherent->frames * size * 2 * sizeof(float) : values;
    const std::uint64_t filter_bytes = size * 2 * sizeof(float) * (5 + 2 * band.polarizations);

    const bool host_works = device == nullptr || execution.verify;
    const bool device_shares = device != nullptr && !device->has_own_memory();
    needs.fixed += events_bytes + filter_bytes + dispersed::Folding::thread_bytes(plan) +
                   band.channels.size() * size * sizeof(std::uint64_t) +
                   tables.arena_size * sizeof(float) * ((host_works ? 1U : 0U) + (device_shares ? 1U : 0U)) +
                   (device_shares ? 3 * frames : 0);
    for (const dispersed::Tree& tree : tables.trees)
        needs.fixed += 2 * (tree.rows.size() * sizeof(dispersed::Row) + tree.sums.size() * sizeof(dispersed::Sum) +
                            tree.terms.size() * sizeof(std::uint32_t));
    const bool is_worked_in_place = band.stored && band.channels.front().width_hz < 0 &&
                                    band.channels.front().subband == band.channels.back().subband &&
                                    band.channels.back().bin - band.channels.front().bin + 1 == band.channels.size();
    // The recording's bytes, their values, and a spectrogram with its sums.
    needs.per_thread +=
        samples * band.values_per_sample() * sample_bits / 8 + (is_worked_in_place ? 0 : values) +
        samples * sizeof(float) * (plan.coherent ? 5 : 5 * std::min(dispersed::most_strips, band.channels.size()));
    // A reader is allowed two results, and has one.
    needs.per_result = (frames + whole_up(chunk_tiles) * needs.per_result) / 2;
    needs.fixed += 4 * needs.per_result;
    needs.way_to_less = "lower --dm-max, raise --min-width or choose fewer --channels";

    const std::size_t cores = execution.threads.value_or(available_cores());
    // A job that is over the usual limit anyway still gets its cores.
    const std::uint64_t spare =
        std::max<std::uint64_t>(spare_memory(needs, backend, execution), execution.memory_bytes ? 0 : needs.fixed / 4);
    const auto fitting = [&](std::uint64_t bytes) {
        return bytes == 0 ? cores : std::min<std::uint64_t>(cores, 1 + spare / 2 / bytes);
    };
    Resources resources{
        {}, host_works ? fitting(filter_bytes) : cores, fitting(dispersed::Folding::thread_bytes(plan) / 2)};
    needs.fixed += host_works ? (resources.cores - 1) * filter_bytes : 0;
    resources.readers = fit_in_memory(needs, backend, execution, observer);
    if (host_works)
        resources.readers.threads = std::min(resources.readers.threads, 1 + cores / 4);
    resources.readers.lookahead = std::min(resources.readers.lookahead, resources.readers.threads + 1);
    return resources;
}

} // namespace ozma::pulse
