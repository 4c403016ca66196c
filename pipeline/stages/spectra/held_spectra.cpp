#include "pipeline/stages/spectra/held_spectra.hpp"

#include "fft/device.hpp"
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/spectra/amplitudes.hpp"
#include "pipeline/stream/part.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <numeric>

namespace ozma {
namespace {

// With one factor for each of some equal parts.
OZMA_VECTORIZED void add_scaled_parts(std::span<const float> spectrum, std::span<const float> factors,
                                      std::span<float> sums) {
    float* __restrict const out = sums.data();
    for (std::size_t part = 0, first = 0; part < factors.size(); ++part) {
        const float factor = factors[part];
        const std::size_t end = (part + 1) * spectrum.size() / factors.size();
        for (std::size_t k = first; k < end; ++k)
            out[k] += factor * spectrum[k];
        first = end;
    }
}

OZMA_VECTORIZED void add_pair_contrasts(std::span<const float> first, const float* __restrict second, float most,
                                        float* __restrict sums) {
    for (std::size_t k = 0; k < first.size(); ++k) {
        const float contrast = std::abs(first[k] - second[k]) / (first[k] + second[k] + 1e-37F);
        sums[k] += contrast < most ? contrast : most;
    }
}

// Sets `sums` to the weighted powers, or adds those. Returns whether any sum is then over the limit.
OZMA_VECTORIZED bool weigh_chunk(std::span<const float> powers, const float* __restrict weights, bool adds, float limit,
                                 float* __restrict sums) {
    std::uint32_t over = 0;
    for (std::size_t k = 0; k < powers.size(); ++k) {
        sums[k] = adds ? sums[k] + powers[k] * weights[k] : powers[k] * weights[k];
        over += sums[k] > limit ? 1U : 0U;
    }
    return over > 0;
}

// Few stretches hold a bin that is higher than all before it, and only those are gone through bin by bin.
OZMA_VECTORIZED HighestBin find_highest(std::span<const float> powers, const float* __restrict weights, float limit) {
    constexpr std::size_t stretch = 64;
    const auto height = [&](std::size_t k) { return powers[k] - limit / weights[k]; };
    std::size_t best = 0;
    float most = std::numeric_limits<float>::lowest();
    for (std::size_t first = 0; first < powers.size(); first += stretch) {
        const std::size_t end = std::min(first + stretch, powers.size());
        std::uint32_t higher = 0;
        for (std::size_t k = first; k < end; ++k)
            higher += height(k) > most ? 1U : 0U;
        for (std::size_t k = first; k < end && higher > 0; ++k)
            if (height(k) > most)
                most = height(best = k);
    }
    HighestBin highest{.bin = static_cast<std::uint32_t>(best), .power = powers[best]};
    for (const bool upward : {false, true})
        for (std::size_t k = upward ? best + 1 : best - 1; k < powers.size() && powers[k] > powers[best] / 2;
             upward ? ++k : --k)
            ++highest.width;
    return highest;
}

// The host's arithmetic, on whichever spectra spectrum() gives.
class HostArithmetic : public HeldSpectra {
public:
    explicit HostArithmetic(const HeldShape& shape) : shape_(shape) {}

    std::span<const float> amplitudes() override {
        amplitudes_.clear();
        for (std::size_t i = 0; i < count_; ++i)
            for (std::span<const float> rest = spectrum(i); !rest.empty(); rest = rest.subspan(shape_.bins))
                add_part_amplitudes(rest.first(shape_.bins), shape_.parts, amplitudes_);
        return amplitudes_;
    }

    void add_up(Factors factors, std::span<float> sums) override {
        for (std::size_t i = 0; i < count_; ++i)
            add_scaled(i, factors, sums);
    }

    void add_contrasts(Factors factors, float most, std::span<float> sums) override {
        std::vector<float> first;
        std::vector<float> second;
        for (std::size_t i = 0; i + 1 < count_; i += 2) {
            first.assign(shape_.row_size(), 0);
            add_scaled(i, factors, first);
            add_pair_contrasts(first, scaled(i + 1, factors, second).data(), most, sums.data());
        }
    }

    void set_limits(std::span<const float> weights, std::span<const float> limits) override {
        weights_ = weights;
        limits_ = limits;
    }

    std::span<const HighestBin> highest_bins() override {
        highest_.clear();
        for (std::size_t i = 0; i < count_; ++i) {
            const std::span<const float> powers = spectrum(i);
            for (std::size_t stream = 0; stream < shape_.streams; ++stream)
                highest_.push_back(find_highest(powers.subspan(stream * shape_.bins, shape_.bins),
                                                &weights_[stream * shape_.bins],
                                                limits_[stream / shape_.polarizations]));
        }
        return highest_;
    }

    std::span<const std::uint32_t> crossed_chunks(Factors factors, float margin) override {
        crossed_.assign(count_ * shape_.subbands() * shape_.chunk_words(), 0);
        std::vector<float> room;
        std::vector<float> sums(shape_.chunk_bins());
        for (std::size_t i = 0; i < count_; ++i) {
            const std::span<const float> powers = scaled(i, factors, room);
            for (std::size_t subband = 0; subband < shape_.subbands(); ++subband)
                for (std::size_t chunk = 0; chunk < shape_.chunks(); ++chunk) {
                    const std::size_t size = std::min(sums.size(), shape_.bins - chunk * sums.size());
                    bool is_crossed = false;
                    for (std::size_t p = 0; p < shape_.polarizations; ++p) {
                        const std::size_t at = (subband * shape_.polarizations + p) * shape_.bins + chunk * sums.size();
                        is_crossed = weigh_chunk(powers.subspan(at, size), &weights_[at], p > 0,
                                                 margin * limits_[subband], sums.data());
                    }
                    crossed_[(i * shape_.subbands() + subband) * shape_.chunk_words() + chunk / 32] |=
                        (is_crossed ? 1U : 0U) << chunk % 32;
                }
        }
        return crossed_;
    }

    void fetch(std::span<const Excerpt> excerpts, const TakeExcerpt& take) override {
        const std::size_t size = shape_.polarizations * shape_.bins;
        for (const Excerpt& excerpt : excerpts)
            take(excerpt, spectrum(excerpt.spectrum).subspan(excerpt.subband * size, size));
    }

protected:
    HeldShape shape_;
    std::size_t count_ = 0;

private:
    void add_scaled(std::size_t index, Factors factors, std::span<float> sums) {
        const std::span<const float> powers = spectrum(index);
        for (std::size_t stream = 0; stream < shape_.streams; ++stream)
            add_scaled_parts(powers.subspan(stream * shape_.bins, shape_.bins),
                             factors.empty()
                                 ? std::array{1.0F}
                                 : factors.subspan((index * shape_.streams + stream) * shape_.parts, shape_.parts),
                             sums.subspan(stream * shape_.bins));
    }

    std::span<const float> scaled(std::size_t index, Factors factors, std::vector<float>& room) {
        if (factors.empty())
            return spectrum(index);
        room.assign(shape_.row_size(), 0);
        add_scaled(index, factors, room);
        return room;
    }

    std::span<const float> weights_;
    std::span<const float> limits_;
    std::vector<float> amplitudes_;
    std::vector<HighestBin> highest_;
    std::vector<std::uint32_t> crossed_;
};

class HostHeldSpectra final : public HostArithmetic {
public:
    HostHeldSpectra(const SpectraSpec& spec, const HeldShape& shape, SpectraStage& stage, const SampleBuffer& buffer)
        : HostArithmetic(shape), spec_(spec), stage_(stage), buffer_(buffer) {}

    std::size_t hold(std::span<const std::uint32_t> frames) override {
        constexpr std::size_t cached_floats = std::size_t{1} << 17;
        if (spec_.is_stored) {
            frames_.assign(frames.begin(), frames.end());
            rows_ = {reinterpret_cast<const float*>(buffer_.on_host().data()), spec_.buffer_frames * shape_.bins};
            return count_ = frames.size();
        }
        count_ = std::min(frames.size(), std::clamp<std::size_t>(cached_floats / shape_.row_size(), 1, spec_.max_rows));
        rows_ = stage_.power({frames.first(count_), 1, {}}).rows;
        return count_;
    }

    std::span<const float> spectrum(std::size_t index) override {
        return rows_.subspan((spec_.is_stored ? frames_[index] : index) * shape_.row_size(), shape_.row_size());
    }

private:
    const SpectraSpec& spec_;
    SpectraStage& stage_;
    const SampleBuffer& buffer_;
    std::vector<std::uint32_t> frames_;
    std::span<const float> rows_;
};

// Repeats the work of another form, on spectra that it fetches one by one. Its "frames" are the other's spectra.
class RepeatedSpectra final : public HostArithmetic {
public:
    RepeatedSpectra(const HeldShape& shape, HeldSpectra& other) : HostArithmetic(shape), other_(other) {}

    std::size_t hold(std::span<const std::uint32_t> frames) override {
        indices_.assign(frames.begin(), frames.end());
        return count_ = frames.size();
    }
    std::span<const float> spectrum(std::size_t index) override { return other_.spectrum(indices_[index]); }

private:
    HeldSpectra& other_;
    std::vector<std::uint32_t> indices_;
};

// What overflowed on the host is passed over.
void require_near(std::string_view what, std::span<const float> found, std::span<const float> expected, float floor) {
    for (std::size_t i = 0; i < expected.size(); ++i)
        if (std::isfinite(expected[i]) && !(std::abs(found[i] - expected[i]) <= 2e-4F * expected[i] + floor))
            throw_mismatch(what, found[i], expected[i]);
}

} // namespace

class HeldSpectraMaker::Checked final : public HeldSpectra {
public:
    Checked(HeldSpectraMaker& maker, std::unique_ptr<HeldSpectra> held)
        : checker_(maker.checker_), calls_(maker.calls_), shape_(maker.shape_), held_(std::move(held)),
          host_(shape_, *held_) {}

    std::size_t hold(std::span<const std::uint32_t> frames) override { return count_ = held_->hold(frames); }
    std::span<const float> spectrum(std::size_t index) override { return held_->spectrum(index); }

    std::span<const float> amplitudes() override {
        const std::span<const float> found = held_->amplitudes();
        check_spectra(spectra_to_check(calls_.amplitudes), [&](std::size_t i) {
            require_near("a part's amplitude", of_spectrum(found, i), host_.amplitudes(), 1e-18F);
        });
        return found;
    }

    void add_up(Factors factors, std::span<float> sums) override {
        check_sums(calls_.sums, "a sum of levelled powers", 1e-37F, sums,
                   [&](HeldSpectra& form, std::span<float> own) { form.add_up(factors, own); });
    }

    void add_contrasts(Factors factors, float most, std::span<float> sums) override {
        check_sums(calls_.contrasts, "a sum of contrasts", 1e-6F * static_cast<float>(count_), sums,
                   [&](HeldSpectra& form, std::span<float> own) { form.add_contrasts(factors, most, own); });
    }

    void set_limits(std::span<const float> weights, std::span<const float> limits) override {
        held_->set_limits(weights_ = weights, limits_ = limits);
        host_.set_limits(weights, limits);
    }

    std::span<const HighestBin> highest_bins() override {
        const std::span<const HighestBin> found = held_->highest_bins();
        if (std::ranges::any_of(found, [&](const HighestBin& own) { return own.bin >= shape_.bins; }))
            throw MismatchError("a spectrum's highest bin lies outside it");
        check_spectra(spectra_to_check(calls_.highest_bins), [&](std::size_t i) {
            const std::span<const HighestBin> expected = host_.highest_bins();
            for (std::size_t stream = 0; stream < shape_.streams; ++stream)
                compare_highest(of_spectrum(found, i)[stream], expected[stream], stream);
        });
        return found;
    }

    // Few spectra cross their limits, so a check also asks for a margin that noise crosses.
    std::span<const std::uint32_t> crossed_chunks(Factors factors, float margin) override {
        const IndexRange checked = spectra_to_check(calls_.crossed_chunks);
        if (checked.size() > 0)
            checked_crossings(checked, factors, margin / 8);
        return checked_crossings(checked, factors, margin);
    }

    void fetch(std::span<const Excerpt> excerpts, const TakeExcerpt& take) override {
        const bool is_due = !excerpts.empty() && checker_.is_due(calls_.excerpts, calls_per_check);
        const Excerpt* const picked = is_due ? &excerpts[checker_.pick(excerpts.size())] : nullptr;
        held_->fetch(excerpts, [&](const Excerpt& excerpt, std::span<const float> powers) {
            if (&excerpt == picked || checker_.checks_all())
                compare_excerpt(excerpt, {powers.begin(), powers.end()});
            take(excerpt, powers);
        });
    }

private:
    static constexpr std::uint64_t calls_per_check = 16;
    static constexpr std::uint64_t sums_per_check = 256;

    template <typename T>
    [[nodiscard]] std::span<const T> of_spectrum(std::span<const T> all, std::size_t index) const {
        return all.subspan(index * (all.size() / count_), all.size() / count_);
    }

    IndexRange spectra_to_check(Checker::Calls& calls) {
        if (checker_.checks_all())
            return {0, count_};
        if (!checker_.is_due(calls, calls_per_check))
            return {};
        const std::size_t picked = checker_.pick(count_);
        return {picked, picked + 1};
    }

    template <typename Compare>
    void check_spectra(IndexRange spectra, Compare compare) {
        for (std::size_t i = spectra.first; i < spectra.end; ++i) {
            const Timed timed("checks");
            host_.hold(std::array{static_cast<std::uint32_t>(i)});
            compare(i);
        }
    }

    // A chunk too many costs only time.
    std::span<const std::uint32_t> checked_crossings(IndexRange checked, Factors factors, float margin) {
        const std::span<const std::uint32_t> found = held_->crossed_chunks(factors, margin);
        check_spectra(checked, [&](std::size_t i) {
            if (!std::ranges::equal(host_.crossed_chunks(of_spectrum(factors, i), margin * 1.0001F),
                                    of_spectrum(found, i), [](auto sure, auto own) { return (sure & ~own) == 0; }))
                throw MismatchError("a bin that crosses its limit on the host is missed");
        });
        return found;
    }

    template <typename Add>
    void check_sums(Checker::Calls& calls, std::string_view what, float floor, std::span<float> sums, Add add) {
        std::vector<float> expected;
        if (checker_.is_due(calls, sums_per_check)) {
            const Timed timed("checks");
            std::vector<std::uint32_t> all(count_);
            std::iota(all.begin(), all.end(), 0);
            host_.hold(all);
            expected.assign(sums.begin(), sums.end());
            add(host_, expected);
        }
        add(*held_, sums);
        require_near(what, sums, expected, floor);
    }

    // Rounding may choose either of two bins that are equally high.
    void compare_highest(const HighestBin& found, const HighestBin& expected, std::size_t stream) const {
        const auto limit_at = [&](const HighestBin& own) {
            return limits_[stream / shape_.polarizations] / weights_[stream * shape_.bins + own.bin];
        };
        const bool agrees = found.bin == expected.bin
                                ? found.width == expected.width && found.power == expected.power
                                : std::abs(found.power - limit_at(found) - (expected.power - limit_at(expected))) <=
                                      1e-5F * (expected.power + limit_at(expected) + found.power);
        if (!agrees)
            throw_mismatch("the power of a spectrum's highest bin", found.power, expected.power);
    }

    void compare_excerpt(const Excerpt& excerpt, const std::vector<float>& found) {
        const Timed timed("checks");
        const std::span<const float> whole = spectrum(excerpt.spectrum).subspan(excerpt.subband * found.size());
        for (std::size_t first = 0; first < found.size(); first += shape_.bins)
            for (const IndexRange bins : excerpt.bins)
                if (std::memcmp(&found[first + bins.first], &whole[first + bins.first], bins.size() * sizeof(float)) !=
                    0)
                    throw MismatchError("the bins around a crossing differ from those of its spectrum");
    }

    Checker& checker_;
    decltype(HeldSpectraMaker::calls_)& calls_;
    HeldShape shape_;
    std::unique_ptr<HeldSpectra> held_;
    RepeatedSpectra host_;
    std::size_t count_ = 0;
    std::span<const float> weights_;
    std::span<const float> limits_;
};

std::uint64_t HeldSpectraMaker::memory_bytes() const {
    if (!backend_.device)
        return 0;
    const std::size_t row = shape_.row_size();
    const std::size_t on_device =
        (spec_.is_stored ? 0 : std::max(held_floats, row)) + row + std::max(fetched_floats, row);
    return sizeof(float) * (row + fetched_floats + (backend_.device->has_own_memory() ? 0 : on_device));
}

std::unique_ptr<HeldSpectra> HeldSpectraMaker::make(SpectraStage& stage, SampleBuffer& buffer) {
    if (!backend_.device)
        return std::make_unique<HostHeldSpectra>(spec_, shape_, stage, buffer);
    return std::make_unique<Checked>(*this, make_device_held_spectra(*backend_.device, spec_, shape_, stage, buffer));
}

std::vector<Excerpt> excerpts_around(const HeldShape& shape, std::span<const std::uint32_t> crossed,
                                     std::size_t reach) {
    const std::size_t chunks = shape.chunks();
    const std::size_t size = shape.chunk_bins();
    // The last chunk may be too short to count.
    const std::size_t beside = std::min(fft::divide_up(reach, size) + (shape.bins % size == 0 ? 0 : 1), chunks);
    std::vector<Excerpt> excerpts;
    for (std::size_t index = 0; index * shape.chunk_words() < crossed.size(); ++index) {
        std::vector<IndexRange> bins;
        for (std::size_t word = 0; word < shape.chunk_words(); ++word)
            for (std::uint32_t left = crossed[index * shape.chunk_words() + word]; left != 0; left &= left - 1)
                for (std::size_t step = 0; step <= 2 * beside; ++step) {
                    const std::size_t chunk =
                        (32 * word + static_cast<std::size_t>(std::countr_zero(left)) + chunks - beside + step) %
                        chunks;
                    bins.push_back({chunk * size, std::min((chunk + 1) * size, shape.bins)});
                }
        if (!bins.empty())
            excerpts.push_back({index / shape.subbands(), index % shape.subbands(), joined(std::move(bins))});
    }
    return excerpts;
}

} // namespace ozma
