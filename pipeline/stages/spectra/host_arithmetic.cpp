#include "pipeline/stages/spectra/host_arithmetic.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/stages/spectra/amplitudes.hpp"

#include <array>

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

} // namespace

std::span<const float> HostArithmetic::amplitudes() {
    amplitudes_.clear();
    for (std::size_t i = 0; i < count_; ++i)
        for (std::span<const float> rest = spectrum(i); !rest.empty(); rest = rest.subspan(shape_.bins))
            add_part_amplitudes(rest.first(shape_.bins), shape_.parts, amplitudes_);
    return amplitudes_;
}

void HostArithmetic::add_up(Factors factors, std::span<float> sums) {
    for (std::size_t i = 0; i < count_; ++i)
        add_scaled(i, factors, sums);
}

void HostArithmetic::add_contrasts(Factors factors, float most, std::span<float> sums) {
    std::vector<float> first;
    std::vector<float> second;
    for (std::size_t i = 0; i + 1 < count_; i += 2) {
        first.assign(shape_.row_size(), 0);
        add_scaled(i, factors, first);
        add_pair_contrasts(first, scaled(i + 1, factors, second).data(), most, sums.data());
    }
}

void HostArithmetic::set_limits(std::span<const float> weights, std::span<const float> limits) {
    weights_ = weights;
    limits_ = limits;
}

std::span<const HighestBin> HostArithmetic::highest_bins() {
    highest_.clear();
    for (std::size_t i = 0; i < count_; ++i) {
        const std::span<const float> powers = spectrum(i);
        for (std::size_t stream = 0; stream < shape_.streams; ++stream)
            highest_.push_back(find_highest(powers.subspan(stream * shape_.bins, shape_.bins),
                                            &weights_[stream * shape_.bins], limits_[stream / shape_.polarizations]));
    }
    return highest_;
}

std::span<const std::uint32_t> HostArithmetic::crossed_chunks(Factors factors, float margin) {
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
                    is_crossed = weigh_chunk(powers.subspan(at, size), &weights_[at], p > 0, margin * limits_[subband],
                                             sums.data());
                }
                crossed_[(i * shape_.subbands() + subband) * shape_.chunk_words() + chunk / 32] |=
                    (is_crossed ? 1U : 0U) << chunk % 32;
            }
    }
    return crossed_;
}

void HostArithmetic::fetch(std::span<const Excerpt> excerpts, const TakeExcerpt& take) {
    const std::size_t size = shape_.polarizations * shape_.bins;
    for (const Excerpt& excerpt : excerpts)
        take(excerpt, spectrum(excerpt.spectrum).subspan(excerpt.subband * size, size));
}

void HostArithmetic::add_scaled(std::size_t index, Factors factors, std::span<float> sums) {
    const std::span<const float> powers = spectrum(index);
    for (std::size_t stream = 0; stream < shape_.streams; ++stream)
        add_scaled_parts(powers.subspan(stream * shape_.bins, shape_.bins),
                         factors.empty()
                             ? std::array{1.0F}
                             : factors.subspan((index * shape_.streams + stream) * shape_.parts, shape_.parts),
                         sums.subspan(stream * shape_.bins));
}

std::span<const float> HostArithmetic::scaled(std::size_t index, Factors factors, std::vector<float>& room) {
    if (factors.empty())
        return spectrum(index);
    room.assign(shape_.row_size(), 0);
    add_scaled(index, factors, room);
    return room;
}

} // namespace ozma
