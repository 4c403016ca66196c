#include "pipeline/stages/dedisperse/frame_patches.hpp"

#include "pipeline/core/number.hpp"

#include <numbers>
#include <utility>

namespace ozma::dispersed {
namespace {

// The frame's first sample that lies in the chunk's streams.
std::size_t first_recorded(const DmPlan& plan, const Chunk& chunk, std::size_t frame) {
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(frame_start(plan, chunk, frame), 0));
}

// The runs of a frame that lie in the chunk's streams.
IndexRange recorded_runs(const DmPlan& plan, const Chunk& chunk, std::size_t frame) {
    const std::ptrdiff_t start = frame_start(plan, chunk, frame);
    const auto run_at = [&](std::size_t sample) {
        const std::ptrdiff_t own = std::max<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(sample) - start, 0);
        return std::min(static_cast<std::size_t>(own), plan.coherent->size) / run_samples;
    };
    return {run_at(0), run_at(chunk.voltages.samples)};
}

// For each of a frame's runs; 0 beyond the chunk's streams.
std::vector<float> factors_in(const DmPlan& plan, const Chunk& chunk, std::size_t stream, std::size_t frame) {
    const std::vector<float>& all = chunk.voltages.streams[stream].factors;
    const IndexRange recorded = recorded_runs(plan, chunk, frame);
    const std::size_t first = first_recorded(plan, chunk, frame) / run_samples;
    std::vector<float> factors(plan.coherent->size / run_samples);
    for (std::size_t i = 0; i < recorded.size(); ++i)
        factors[recorded.first + i] = all.empty() ? 1 : all[first + i];
    return factors;
}

// In runs, from each run's start to the nearest blank, but no more than `most`.
std::vector<std::size_t> distances_to_blanks(std::span<const float> factors, std::size_t most) {
    std::vector<std::size_t> distances(factors.size() + 1, most);
    for (std::size_t run = 0; run < factors.size(); ++run)
        if (factors[run] == 0)
            distances[run] = distances[run + 1] = 0;
        else
            distances[run + 1] = std::min(distances[run] + 1, most);
    for (std::size_t run = factors.size(); run > 0; --run)
        distances[run - 1] = std::min(distances[run - 1], distances[run] + 1);
    return distances;
}

// `from` and `to` say how far the fade has got at the run's two ends: 0 at a blank, and 1 where it is over.
void fade_into(std::span<const float> noise, double from, double to, std::span<float> parts) {
    for (std::size_t i = 0; i < run_floats; ++i) {
        const double kept =
            std::pow(std::sin(std::numbers::pi / 2 * std::lerp(from, to, to_double(i) / run_floats)), 2);
        parts[i] = static_cast<float>(kept * parts[i] + std::sqrt(1 - kept * kept) * noise[i]);
    }
}

} // namespace

std::ptrdiff_t frame_start(const DmPlan& plan, const Chunk& chunk, std::size_t frame) {
    return static_cast<std::ptrdiff_t>(chunk.voltages.own_first + frame * plan.coherent->step) -
           static_cast<std::ptrdiff_t>(plan.coherent->lead);
}

void FramePatcher::open(const Chunk& chunk, std::size_t stream, std::size_t frame) {
    const std::size_t first = first_recorded(plan_, chunk, frame);
    reader_.open(chunk.voltages, stream, {first, first + recorded_runs(plan_, chunk, frame).size() * run_samples});
}

bool needs_patches(const DmPlan& plan, const Chunk& chunk, std::size_t stream, std::size_t frame) {
    const VoltageStream& own = chunk.voltages.streams[stream];
    const bool has_blanks =
        recorded_runs(plan, chunk, frame).size() < plan.coherent->size / run_samples ||
        (!own.factors.empty() && std::ranges::count(factors_in(plan, chunk, stream, frame), 0.0F) > 0);
    return has_blanks && std::ranges::max(own.levels) > 0; // a stream without noise has no weight
}

std::vector<RunPatch> FramePatcher::patches_of(const Chunk& chunk, std::size_t stream, std::size_t frame) {
    if (!needs_patches(plan_, chunk, stream, frame))
        return {};
    const VoltageStream& own = chunk.voltages.streams[stream];
    const std::size_t runs = plan_.coherent->size / run_samples;
    const auto sample_at = [&](std::size_t run) {
        return static_cast<std::size_t>(frame_start(plan_, chunk, frame) +
                                        static_cast<std::ptrdiff_t>(run * run_samples));
    };
    const std::vector<float> factors = factors_in(plan_, chunk, stream, frame);
    const std::size_t fade = own.has_strong_lines ? own.levels.size() / run_samples : 0;
    const std::vector<std::size_t> distances = distances_to_blanks(factors, fade);

    std::mt19937_64 random((chunk.first_sample + frame) * chunk.voltages.streams.size() + stream);
    used_ = noise_.size();
    std::vector<RunPatch> patches;
    bool is_open = false; // blanks alone need no samples
    for (std::size_t run = 0; run < runs; ++run) {
        const bool fades = std::min(distances[run], distances[run + 1]) < fade;
        if (factors[run] != 0 && !fades)
            continue;
        RunPatch& patch =
            patches.emplace_back(RunPatch{static_cast<std::uint32_t>((stream * chunk.frames + frame) * runs + run)});
        if (factors[run] == 0) {
            std::ranges::copy(next_noise(own.levels, random), patch.parts.begin());
            continue;
        }
        if (!std::exchange(is_open, true))
            open(chunk, stream, frame);
        reader_.unpack(sample_at(run), patch.parts);
        for (float& part : patch.parts)
            part *= factors[run];
        fade_into(next_noise(own.levels, random), to_double(distances[run]) / to_double(fade),
                  to_double(distances[run + 1]) / to_double(fade), patch.parts);
    }
    return patches;
}

void FramePatcher::unpack(const Chunk& chunk, std::size_t stream, std::size_t frame, std::span<float> parts) {
    if (std::ranges::max(chunk.voltages.streams[stream].levels) == 0)
        return std::fill(parts.begin(), parts.end(), 0.0F);
    const IndexRange recorded = recorded_runs(plan_, chunk, frame);
    open(chunk, stream, frame);
    reader_.unpack(first_recorded(plan_, chunk, frame),
                   parts.subspan(recorded.first * run_floats, recorded.size() * run_floats));
    if (!chunk.voltages.streams[stream].factors.empty()) {
        const std::vector<float> factors = factors_in(plan_, chunk, stream, frame);
        for (std::size_t run = recorded.first; run < recorded.end; ++run)
            for (float& part : parts.subspan(run * run_floats, run_floats))
                part *= factors[run];
    }
    for (const RunPatch& patch : patches_of(chunk, stream, frame))
        std::ranges::copy(patch.parts, &parts[patch.run * run_floats % parts.size()]);
}

// One run of noise. It is made a segment at a time, from a spectrum with random signs.
std::span<const float> FramePatcher::next_noise(std::span<const float> levels, std::mt19937_64& random) {
    if (used_ == noise_.size()) {
        const bool complex = plan_.band.format.complex;
        if (noise_.size() != 2 * levels.size())
            fft_.emplace(levels.size() * plan_.band.values_per_sample(), true);
        const std::span<float> input = fft_->input();
        std::ranges::fill(input, 0.0F);
        const float share = (complex ? 0.5F : 1.0F) / static_cast<float>(levels.size());
        std::uint64_t signs = 0;
        for (std::size_t i = 0; i < 2 * levels.size(); ++i) {
            signs = i % 64 == 0 ? random() : signs >> 1;
            input[i] = std::sqrt(levels[i / 2] * share) * (static_cast<float>(2 * (signs & 1)) - 1);
        }
        noise_.clear();
        for (const std::complex<float> value : fft_->run()) {
            noise_.push_back(value.real());
            if (complex)
                noise_.push_back(-value.imag());
        }
        used_ = 0;
    }
    used_ += run_floats;
    return std::span(noise_).subspan(used_ - run_floats, run_floats);
}

} // namespace ozma::dispersed
