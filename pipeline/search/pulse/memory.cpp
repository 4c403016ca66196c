#include "pipeline/search/pulse/memory.hpp"

#include "fft/device.hpp"
#include "pipeline/stages/condition/spectra_chunk.hpp"
#include "pipeline/stages/condition/voltage_chunk.hpp"
#include "pipeline/stages/fold/device_ffa.hpp"

namespace ozma::pulse {

using dispersed::VoltageConditioner;

PulseMemory::PulseMemory(const Schedule& schedule, const Work& work, bool dedisperses)
    : schedule_(schedule), work_(work), plan_(schedule.longest().plan), dedisperses_(dedisperses) {
    if (const std::optional<dispersed::FourierTrials>& trials = schedule.longest().fourier)
        fourier_needs_ = dispersed::FourierSearch::needs(*trials, work.backend);
}

Consumer::Access PulseMemory::access() const {
    if (!dedisperses_)
        return {.reads_tiles = false};
    return {.reads_tiles = false,
            .slice_samples = schedule_.slice_samples() * plan_.band.values_per_sample(),
            .slice_result_bytes = (is_chunk_on_card() ? 0 : chunk_bytes()) +
                                  (plan_.coherent ? VoltageConditioner::chunk_bytes(plan_) : 0),
            .uploads_slices = uploads_slices()};
}

void PulseMemory::claim(MemoryPlan& memory) const {
    if (dedisperses_)
        claim_for_dedispersion(memory);
    memory.fixed += fourier_needs_.fixed + std::max(dispersed::Folding::thread_bytes(plan_), fourier_needs_.per_thread);
    if (plan_.folded_period && work_.backend.device)
        memory.fixed +=
            dispersed::DeviceFolder::host_bytes(*work_.backend.device, plan_.octaves[plan_.folded_octave].bins) +
            dispersed::SeriesWhitener::host_bytes(work_.backend, dispersed::FoldScan(plan_, 1).padded_samples());
    for (const dispersed::Tree& tree : schedule_.longest().tables.trees)
        memory.fixed += 2 * (tree.rows.size() * sizeof(dispersed::Row) + tree.sums.size() * sizeof(dispersed::Sum) +
                             tree.terms.size() * sizeof(std::uint32_t));
    memory.way_to_less = plan_.fourier ? "raise --min-period, lower --dm-max, or choose a shorter --time-range"
                                       : "lower --dm-max, raise --min-width or choose fewer --channels";
    // A thread of the Fourier search holds whole series, so the usual limit would leave most cores idle.
    constexpr std::uint64_t most_for_a_core = 250'000'000;
    memory.default_limit += work_.execution.cores() * std::min(2 * fourier_needs_.per_thread, most_for_a_core);
}

void PulseMemory::claim_for_dedispersion(MemoryPlan& memory) const {
    constexpr std::uint64_t events_bytes = 60'000'000; // for unclustered events, and the series they come from
    constexpr std::uint64_t batch_bytes = 36'000'000;  // a batch of filtered frames, and their FFT's scratch
    const dispersed::DedispersionTables& tables = schedule_.longest().tables;
    const bool device_shares_memory = work_.backend.device && !work_.backend.device->has_own_memory();
    const std::uint64_t arena_bytes = tables.arena_size * sizeof(float);
    memory.fixed +=
        events_bytes + filter_bytes() + (host_works() ? arena_bytes : 0) +
        (device_shares_memory ? arena_bytes + 3 * unpacked_bytes() + (plan_.coherent ? batch_bytes : 0) : 0);
    if (plan_.coherent)
        memory.per_thread += VoltageConditioner::host_bytes(plan_) + (device_shares_memory ? chunk_bytes() : 0);
    else
        dispersed::SpectraConditioner::claim_memory(schedule_.input_of(0, plan_), work_.backend,
                                                    work_.execution.checks(), memory);
}

// Half of what is spare may go to the threads that filter or fold. A job that is over the default limit anyway
// still gets some.
void PulseMemory::claim_spare(MemoryPlan& memory) {
    const std::size_t cores = work_.execution.cores();
    const std::uint64_t spare = std::max(memory.spare(), work_.execution.memory_bytes ? 0 : memory.fixed / 4);
    const auto fitting = [&](std::uint64_t bytes) {
        return bytes == 0 ? cores : std::min<std::uint64_t>(cores, 1 + spare / 2 / bytes);
    };
    stage_threads_ = host_works() ? fitting(filter_bytes()) : cores;
    const std::uint64_t filters_bytes = host_works() ? (stage_threads_ - 1) * filter_bytes() : 0;
    const std::uint64_t folding_bytes = dispersed::Folding::thread_bytes(plan_) / 2; // of each further thread
    // With a device, folding is the host's largest task, and its threads may have three quarters.
    period_threads_.folding = fitting(host_works() ? folding_bytes : folding_bytes * 2 / 3);
    period_threads_.fourier = fitting(fourier_needs_.per_thread);
    // Each of these is freed before the next is needed.
    memory.fixed += std::max({filters_bytes, (period_threads_.folding - 1) * folding_bytes,
                              (period_threads_.fourier - 1) * fourier_needs_.per_thread});
    if (!dedisperses_)
        return;
    // On a card, a reader has a slice, its values, a chunk and a tile. All readers together may take half of it.
    const std::uint64_t on_card =
        is_chunk_on_card() ? work_.backend.device->memory_bytes() / 2 / (4 * chunk_bytes()) : cores + 1;
    constexpr std::uint64_t voltage_readers = 12; // keep up with the filters; more only take longer to start
    memory.want_readers(std::clamp<std::uint64_t>(
        on_card, 1, host_works() ? 1 + cores / 4 : std::min(cores + 1, plan_.coherent ? voltage_readers : cores + 1)));
}

bool PulseMemory::host_works() const {
    return !work_.backend.device || work_.execution.verify;
}

bool PulseMemory::uploads_slices() const {
    return plan_.coherent ? work_.backend.device != nullptr
                          : dispersed::SpectraConditioner::uses_device(plan_, work_.backend);
}

bool PulseMemory::is_chunk_on_card() const {
    return uploads_slices() && work_.backend.device->has_own_memory();
}

std::uint64_t PulseMemory::frame_samples() const {
    return plan_.coherent && dedisperses_ ? plan_.coherent->size : 0;
}

// A chunk's samples as floats.
std::uint64_t PulseMemory::unpacked_bytes() const {
    return plan_.band.streams() * sizeof(float) *
           (plan_.coherent ? 2 * plan_.coherent->frames * frame_samples() : schedule_.slice_samples());
}

// Voltages stay packed.
std::uint64_t PulseMemory::chunk_bytes() const {
    return plan_.coherent ? VoltageConditioner::packed_bytes(schedule_.input_of(0, plan_)) : unpacked_bytes();
}

// What one thread's coherent filter takes: seven complex frames, and two more for each polarization.
std::uint64_t PulseMemory::filter_bytes() const {
    return frame_samples() * 2 * sizeof(float) * (7 + 2 * plan_.band.polarizations);
}

} // namespace ozma::pulse
