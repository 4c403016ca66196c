#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <span>

namespace ozma {

enum class FftwEffort : std::uint8_t {
    estimate, ///< plans at once, and gives the same bits in every run
    measure,  ///< times several plans first, and keeps the winner on disk so that later runs agree
};

/// For a job that transforms so many samples in all. A measured plan is a third faster. Measuring takes as long as a
/// few thousand transforms, and longer at large sizes.
constexpr FftwEffort effort_for(std::size_t size, std::uint64_t job_samples) {
    constexpr std::uint64_t long_job_samples = std::uint64_t{1} << 26;
    constexpr std::size_t largest_measured = std::size_t{1} << 18;
    return job_samples >= long_job_samples && size <= largest_measured ? FftwEffort::measure : FftwEffort::estimate;
}

/// One forward FFTW transform with its buffers, in float or double. Threads may each have their own.
template <typename Real>
class Fftw {
public:
    /// With several `rows`, the transform is two-dimensional, and must be complex.
    Fftw(std::size_t size, bool complex, FftwEffort effort = FftwEffort::estimate, std::size_t rows = 1);
    Fftw(const Fftw&) = delete;
    Fftw& operator=(const Fftw&) = delete;
    ~Fftw();

    /// One value a real sample, two a complex one.
    [[nodiscard]] std::span<Real> input();
    /// All bins of a complex transform; bins 0 to size / 2 of a real one.
    std::span<const std::complex<Real>> run();

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace ozma
