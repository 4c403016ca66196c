#include "pipeline/core/timings.hpp"
#include "pipeline/stages/spectra/host_arithmetic.hpp"

#include <array>
#include <cstring>
#include <numeric>

namespace ozma {
namespace {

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

std::unique_ptr<HeldSpectra> HeldSpectraMaker::with_checks(std::unique_ptr<HeldSpectra> held) {
    return std::make_unique<Checked>(*this, std::move(held));
}

} // namespace ozma
