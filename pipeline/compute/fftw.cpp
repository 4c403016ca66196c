#include "pipeline/compute/fftw.hpp"

#include "fft/disk_cache.hpp"
#include "pipeline/compute/fftw_in_place.hpp"

#include <fftw3.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>
#include <tuple>

namespace ozma {
namespace {

// FFTW's two libraries under one set of names.
template <typename Real>
struct Api;

template <>
struct Api<float> {
    using Plan = fftwf_plan;
    using Complex = fftwf_complex;
    static constexpr auto allocate = fftwf_alloc_real;
    static constexpr auto release = fftwf_free;
    static constexpr auto plan_complex = fftwf_plan_dft_2d;
    static constexpr auto plan_real = fftwf_plan_dft_r2c_1d;
    static constexpr auto execute = fftwf_execute;
    static constexpr auto destroy = fftwf_destroy_plan;
    static constexpr auto import_wisdom = fftwf_import_wisdom_from_string;
    static constexpr auto export_wisdom = fftwf_export_wisdom_to_string;
};

template <>
struct Api<double> {
    using Plan = fftw_plan;
    using Complex = fftw_complex;
    static constexpr auto allocate = fftw_alloc_real;
    static constexpr auto release = fftw_free;
    static constexpr auto plan_complex = fftw_plan_dft_2d;
    static constexpr auto plan_real = fftw_plan_dft_r2c_1d;
    static constexpr auto execute = fftw_execute;
    static constexpr auto destroy = fftw_destroy_plan;
    static constexpr auto import_wisdom = fftw_import_wisdom_from_string;
    static constexpr auto export_wisdom = fftw_export_wisdom_to_string;
};

// Of FFTW's calls, only execution is thread-safe.
std::mutex planner_mutex;

// Calls `make_plan` with what an earlier run measured, or else keeps what it measures.
template <typename Real, typename MakePlan>
auto with_wisdom(const std::string& key, MakePlan make_plan) {
    const fft::DiskCache cache(fft::DiskCache::default_folder());
    const auto wisdom = cache.load(key);
    const bool known = wisdom && Api<Real>::import_wisdom(std::string(wisdom->begin(), wisdom->end()).c_str()) != 0;
    const auto plan = make_plan();
    if (!known)
        if (const std::unique_ptr<char, decltype(&std::free)> text(Api<Real>::export_wisdom(), std::free); text)
            cache.store(key, {text.get(), text.get() + std::strlen(text.get())});
    return plan;
}

template <typename Real>
class AlignedArray {
public:
    explicit AlignedArray(std::size_t size) : values_(Api<Real>::allocate(size)), size_(size) {
        if (!values_)
            throw std::bad_alloc();
    }
    [[nodiscard]] std::span<Real> span() const { return {values_.get(), size_}; }

private:
    struct Release {
        void operator()(Real* values) const { Api<Real>::release(values); }
    };
    std::unique_ptr<Real, Release> values_;
    std::size_t size_;
};

using SharedPlan = std::shared_ptr<fftwf_plan_s>;

// The plans that were used last. Each holds about as many bytes as its series, so they may have four times the points
// of the longest, which is enough for both directions at that length and at all its halves.
SharedPlan plan_in_place(std::span<float> values, bool is_inverse) {
    struct Kept {
        std::tuple<std::size_t, bool, int> key; // the size, the direction and the alignment
        SharedPlan plan;
    };
    static std::mutex mutex;
    static std::list<Kept> kept; // the latest first

    const std::tuple key(values.size() - 2, is_inverse, fftwf_alignment_of(values.data()));
    const std::lock_guard lock(mutex);
    if (const auto known = std::ranges::find(kept, key, &Kept::key); known != kept.end()) {
        kept.splice(kept.begin(), kept, known);
        return known->plan;
    }
    const auto make_plan = [&] { // an estimate does not touch the values
        const int size = static_cast<int>(values.size() - 2);
        auto* const bins = reinterpret_cast<fftwf_complex*>(values.data());
        const std::lock_guard planning(planner_mutex);
        return is_inverse ? fftwf_plan_dft_c2r_1d(size, bins, values.data(), FFTW_ESTIMATE)
                          : fftwf_plan_dft_r2c_1d(size, values.data(), bins, FFTW_ESTIMATE);
    };
    kept.push_front({key, SharedPlan(make_plan(), [](fftwf_plan plan) {
                         const std::lock_guard planning(planner_mutex);
                         fftwf_destroy_plan(plan);
                     })});
    std::size_t points = 0;
    std::size_t longest = 0;
    for (const Kept& one : kept) {
        points += std::get<0>(one.key);
        longest = std::max(longest, std::get<0>(one.key));
    }
    for (; points > 4 * longest; kept.pop_back())
        points -= std::get<0>(kept.back().key);
    return kept.front().plan;
}

} // namespace

void real_fft_in_place(std::span<float> values) {
    fftwf_execute_dft_r2c(plan_in_place(values, false).get(), values.data(),
                          reinterpret_cast<fftwf_complex*>(values.data()));
}

void inverse_real_fft_in_place(std::span<float> values) {
    fftwf_execute_dft_c2r(plan_in_place(values, true).get(), reinterpret_cast<fftwf_complex*>(values.data()),
                          values.data());
}

template <typename Real>
struct Fftw<Real>::State {
    AlignedArray<Real> input;
    AlignedArray<Real> output;
    typename Api<Real>::Plan plan = nullptr;
};

template <typename Real>
Fftw<Real>::Fftw(std::size_t size, bool complex, FftwEffort effort, std::size_t rows)
    : state_(new State{AlignedArray<Real>(complex ? 2 * size * rows : size),
                       AlignedArray<Real>(complex ? 2 * size * rows : size + 2)}) {
    using Complex = typename Api<Real>::Complex;
    const int length = static_cast<int>(size);
    const unsigned flags = effort == FftwEffort::measure ? FFTW_MEASURE : FFTW_ESTIMATE;
    Real* const in = state_->input.span().data();
    auto* const out = reinterpret_cast<Complex*>(state_->output.span().data());

    const auto make_plan = [&] {
        return complex ? Api<Real>::plan_complex(static_cast<int>(rows), length, reinterpret_cast<Complex*>(in), out,
                                                 FFTW_FORWARD, flags)
                       : Api<Real>::plan_real(length, in, out, flags);
    };

    const std::lock_guard lock(planner_mutex);
    state_->plan =
        effort == FftwEffort::measure
            ? with_wisdom<Real>(fmt::format("FFTW {} {} {} {}", sizeof(Real), rows, size, complex), make_plan)
            : make_plan();
}

template <typename Real>
Fftw<Real>::~Fftw() {
    const std::lock_guard lock(planner_mutex);
    Api<Real>::destroy(state_->plan);
}

template <typename Real>
std::span<Real> Fftw<Real>::input() {
    return state_->input.span();
}

template <typename Real>
std::span<const std::complex<Real>> Fftw<Real>::run() {
    Api<Real>::execute(state_->plan);
    const std::span<Real> parts = state_->output.span();
    return {reinterpret_cast<const std::complex<Real>*>(parts.data()), parts.size() / 2};
}

template class Fftw<float>;
template class Fftw<double>;

} // namespace ozma
