#include "pipeline/stages/noise/conditioner.hpp"

#include "pipeline/compute/shared_memory.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/noise/blanks.hpp"
#include "pipeline/stages/noise/device_conditioning.hpp"
#include "pipeline/stages/noise/device_evening.hpp"

#include <numeric>

namespace ozma {
namespace {

constexpr std::uint64_t lanes_per_check = 64;
constexpr std::uint64_t lanes_per_evening_check = 8; // which takes only one stretch

std::span<float> as_floats(std::span<std::byte> bytes) {
    return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

void measure_and_even_scatter(Block& block, std::span<const std::uint32_t> frames, const ConditionerSpec& spec) {
    const ContrastRule rule(spec.bins(), spec.noise);
    const FilledSpectra spectra{as_floats(block.buffer.on_host()), block.is_blank, spec.bins()};
    if (const std::optional<Evening> evening = plan_evening(
            block, frames, contrast_moments(spectra, frames, rule, 0, rule.count()), spec.bins(), spec.noise))
        even_scatter(*evening, block.buffer);
}

// How many neighbouring bins a check takes from each frame.
std::size_t checked_bins(const ConditionerSpec& spec, bool checks_all) {
    constexpr std::size_t usual_values = std::size_t{1} << 19;
    const std::size_t fewest_bins =
        spec.evens_scatter ? 2048 : 384; // for a few blocks of contrasts, or only for blanks
    return checks_all ? spec.bins()
                      : std::min(spec.bins(), std::max(usual_values / spec.tiling.shape().samples, fewest_bins));
}

// Some bins of a lane's frames, as the host conditions them.
class RepeatedBand {
public:
    RepeatedBand(const ConditionerSpec& spec, std::span<const std::byte> stored, std::span<const std::uint32_t> frames,
                 IndexRange bins)
        : all_bins_(spec.bins()), bins_(bins), frames_(frames.size()), values_(frames.size() * bins.size()) {
        const Unpacker unpacker(spec.format);
        for (std::size_t i = 0; i < frames.size(); ++i)
            unpacker.unpack(stored, frames[i] * all_bins_ + bins.first, 1,
                            std::span(values_).subspan(i * bins.size(), bins.size()));
        std::iota(frames_.begin(), frames_.end(), 0);
        fill_blanks(std::as_writable_bytes(std::span(values_)), bins.size(), frames_, spec.noise, is_blank_);
        // Where the band was cut, a run of equal values may go on.
        sure_ = {bins.first + (bins.first > 0 ? shortest_blank_run : 0),
                 bins.end - (bins.end < all_bins_ ? shortest_blank_run : 0)};
    }

    void compare_values(const FilledSpectra& found, std::span<const std::uint32_t> frames) const {
        for (std::size_t i = 0; i < frames.size(); ++i) {
            const IndexRange filled = surely_filled(i);
            for (std::size_t bin = sure_.first; bin < sure_.end; ++bin) {
                const std::size_t place = frames[i] * all_bins_ + bin;
                const bool was_blank = is_blank(i, bin);
                if (was_blank != (!found.is_blank.empty() && found.is_blank[place]))
                    throw MismatchError("a stored value is blank on only one of the device and the host");
                const float expected = values_[i * bins_.size() + bin - bins_.first];
                if (!(std::abs(found.values[place] - expected) <= (was_blank ? 1e-4F : 1e-6F) * expected + 1e-37F) &&
                    (!was_blank || (bin >= filled.first && bin < filled.end)))
                    throw_mismatch("a stored value", found.values[place], expected);
            }
        }
    }

    // Rounding may put a contrast on either side of a block's clipping limit, so a very few blocks may differ.
    void compare_moments(std::span<const ClippedMoments> found, const ContrastRule& rule) const {
        std::size_t first = 0;
        while (2 * rule.first_pair(first) < sure_.first)
            ++first;
        std::size_t end = first;
        while (end < rule.count() && 2 * (rule.first_pair(end + 1) - 1) + ContrastRule::pair_distance < sure_.end)
            ++end;
        const std::vector<ClippedMoments> expected =
            contrast_moments({values_, is_blank_, bins_.size(), bins_.first}, frames_, rule, first, end);
        std::size_t differing = 0;
        for (std::size_t i = 0; i < expected.size(); ++i) {
            const ClippedMoments& own = found[i / (end - first) * rule.count() + first + i % (end - first)];
            const float difference = std::abs(own.scatter - expected[i].scatter);
            const bool agrees = difference <= 1e-3F * expected[i].scatter + 1e-6F &&
                                (own.count == expected[i].count || own.scatter < 1e-5F);
            if (!agrees && ++differing > 2 + expected.size() / 100)
                throw_mismatch("the scatter of some stored values", own.scatter, expected[i].scatter);
        }
    }

private:
    [[nodiscard]] bool is_blank(std::size_t frame, std::size_t bin) const {
        return !is_blank_.empty() && is_blank_[frame * bins_.size() + bin - bins_.first];
    }

    // The bins whose blanks are filled from values that the band holds.
    [[nodiscard]] IndexRange surely_filled(std::size_t frame) const {
        IndexRange filled = sure_;
        for (std::size_t live = 0; sure_.first > 0 && live < blank_side_values && filled.size() > 0;)
            live += is_blank(frame, filled.first++) ? 0U : 1U;
        for (std::size_t live = 0; sure_.end < all_bins_ && live < blank_side_values && filled.size() > 0;)
            live += is_blank(frame, --filled.end) ? 0U : 1U;
        return filled;
    }

    std::size_t all_bins_;
    IndexRange bins_;
    IndexRange sure_; // the bins whose blanks it knows
    std::vector<std::uint32_t> frames_;
    std::vector<float> values_; // [listed frame][bin]
    std::vector<bool> is_blank_;
};

} // namespace

class Conditioners::OnHost final : public Conditioner {
public:
    OnHost(const ConditionerSpec& spec, SampleBuffer& buffer) : spec_(spec), buffer_(buffer) {}

    SampleBuffer& floats() override { return buffer_; }

    void condition(Block& block) override {
        for (const LoadedLane& lane : block.lanes(spec_.tiling.axes())) {
            block.blanks.push_back(
                fill_blanks(buffer_.on_host(), spec_.bins(), lane.frames, spec_.noise, block.is_blank));
            if (spec_.evens_scatter && !lane.frames.empty())
                measure_and_even_scatter(block, lane.frames, spec_);
        }
    }

private:
    const ConditionerSpec& spec_;
    SampleBuffer& buffer_;
};

class Conditioners::OnDevice final : public Conditioner {
public:
    OnDevice(Conditioners& all, SampleBuffer& as_read)
        : all_(all), spec_(all.spec_), as_read_(as_read),
          unpacked_(spec_.works_in_place() ? nullptr
                                           : std::make_unique<SampleBuffer>(all.backend_, spec_.tiling.buffer_bytes(),
                                                                            SampleBuffer::Filler::device)),
          floats_(unpacked_ ? *unpacked_ : as_read), kernels_(*all.backend_.device, as_read.queue(), spec_) {}

    SampleBuffer& floats() override { return floats_; }

    // A download of floats overwrites what was read. So the host first repeats what it will check, and evens last.
    void condition(Block& block) override {
        const std::vector<LoadedLane>& lanes = block.lanes(spec_.tiling.axes());
        std::vector<DeviceConditioning::Summary> summaries(lanes.size());
        std::vector<std::optional<RepeatedBand>> repeated(lanes.size());
        const auto first_byte = static_cast<std::size_t>(block.bytes.bytes.data() - as_read_.on_host().data());
        for (std::size_t i = 0; i < lanes.size(); ++i)
            if (const std::vector<std::uint32_t>& frames = lanes[i].frames; !frames.empty()) {
                summaries[i] = with_device_errors([&] {
                    return kernels_.run(as_read_.on_device(), first_byte, floats_.on_device(), frames, block.is_blank);
                });
                repeated[i] = repeat_if_due(block.bytes.bytes, frames, summaries[i].blanks);
            }
        floats_.mark_filled_on_device();
        block.blank_bits = block.is_blank.empty() ? nullptr : &kernels_.blank_bits();

        for (std::size_t i = 0; i < lanes.size(); ++i) {
            const std::vector<std::uint32_t>& frames = lanes[i].frames;
            if (const std::optional<RepeatedBand>& band = repeated[i]) {
                const Timed timed("checks");
                band->compare_values({as_floats(floats_.on_host()), block.is_blank, spec_.bins()}, frames);
                if (const std::optional<ContrastRule>& rule = kernels_.contrasts())
                    band->compare_moments(summaries[i].moments, *rule);
            }
            block.blanks.push_back(std::move(summaries[i].blanks));
            if (!summaries[i].moments.empty())
                even_on_device(block, frames, summaries[i].moments);
            else if (spec_.evens_scatter && !frames.empty())
                measure_and_even_scatter(block, frames, spec_);
        }
    }

private:
    void even_on_device(Block& block, std::span<const std::uint32_t> frames, std::span<const ClippedMoments> moments) {
        const std::optional<Evening> evening = plan_evening(block, frames, moments, spec_.bins(), spec_.noise);
        if (!evening)
            return;
        const Timed timed("conditioning: evening");
        IndexRange checked{0, evening->stretches.size()};
        if (Checker& checker = all_.checker_; !checker.checks_all()) {
            const std::size_t first = checker.pick(checked.end);
            checked = {first, first + (checker.is_due(all_.uneven_lanes_, lanes_per_evening_check) ? 1 : 0)};
        }
        with_device_errors([&] {
            if (!evener_)
                evener_.emplace(*all_.backend_.device, floats_.queue());
            evener_->run(*evening, floats_.on_device(), checked);
        });
        floats_.mark_filled_on_device();
    }

    // The band lies around a random bin, or else around the first blank from there on.
    std::optional<RepeatedBand> repeat_if_due(std::span<const std::byte> stored, std::span<const std::uint32_t> frames,
                                              std::span<const std::uint32_t> blanks) {
        if (!all_.checker_.is_due(blanks.empty() ? all_.clean_lanes_ : all_.lanes_with_blanks_, lanes_per_check))
            return std::nullopt;
        const Timed timed("checks");
        const std::size_t bins = spec_.bins();
        std::size_t middle = all_.checker_.pick(bins);
        for (std::size_t tried = 0; tried < blanks.size() && blanks[middle] == 0; ++tried)
            middle = (middle + 1) % bins;
        const std::size_t width = checked_bins(spec_, all_.checker_.checks_all());
        const std::size_t first = std::min(middle - std::min(middle, width / 2), bins - width);
        return RepeatedBand(spec_, stored, frames, {first, first + width});
    }

    Conditioners& all_;
    const ConditionerSpec& spec_;
    SampleBuffer& as_read_;
    std::unique_ptr<SampleBuffer> unpacked_;
    SampleBuffer& floats_;
    DeviceConditioning kernels_;
    std::optional<DeviceEvening> evener_;
};

Conditioners::Conditioners(Backend backend, const ConditionerSpec& spec, Checks checks)
    : backend_(std::move(backend)), spec_(spec), checker_(checks) {
    spec_.evens_scatter = spec.evens_scatter && spec.bins() >= ContrastRule::fewest_bins;
}

void Conditioners::claim_memory(MemoryPlan& plan) const {
    plan.need_scratch(spec_.evens_scatter ? 3 * spec_.bins() * sizeof(float) : 0);
    if (!backend_.device)
        return;
    const TileShape& tile = spec_.tiling.shape();
    (checker_.checks_all() ? plan.per_thread : plan.fixed) +=
        tile.lanes * tile.samples * checked_bins(spec_, checker_.checks_all()) * sizeof(float);
    plan.per_thread += if_shared(backend_, spec_.works_in_place() ? 0 : spec_.tiling.buffer_bytes());
    if (!spec_.works_in_place()) // unless their scatter is evened, only checks fetch the floats
        (spec_.evens_scatter || checker_.checks_all() ? plan.per_thread : plan.fixed) += spec_.tiling.buffer_bytes();
}

std::unique_ptr<Conditioner> Conditioners::make(SampleBuffer& as_read) {
    if (!backend_.device)
        return std::make_unique<OnHost>(spec_, as_read);
    return with_device_errors([&] { return std::make_unique<OnDevice>(*this, as_read); });
}

} // namespace ozma
