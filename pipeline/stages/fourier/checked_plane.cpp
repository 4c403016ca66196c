#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/fourier/plane.hpp"

#include <algorithm>
#include <numbers>

namespace ozma::dispersed {
namespace {

using Spectrum = std::span<const std::complex<float>>;

constexpr std::uint64_t checked_interval = 2048;

class CheckedPlane final : public Plane {
public:
    CheckedPlane(std::unique_ptr<Plane> device, const AccelGrid& grid, const PlaneLimits& limits, PlaneChecks& checks)
        : device_(std::move(device)), grid_(grid), limits_(limits), checks_(checks) {}

    void load(Spectrum spectrum) override { device_->load(spectrum_ = spectrum); }

    std::vector<PlaneHit> search(std::size_t wedge) override {
        std::vector<PlaneHit> hits = device_->search(wedge);
        if (checks_.checker.checks_all())
            check(spectrum_, wedge, {0, grid_.blocks(grid_.wedges[wedge])}, hits);
        else if (checks_.checker.is_due_at_random(checks_.searches, checked_interval))
            check_with_lines(wedge);
        return hits;
    }

    std::vector<PlaneColumn> powers() override { return device_->powers(); }

private:
    // Checks a few blocks. Noise has no hits to compare, so lines are added: a harmonic series that crosses only in
    // sums, and one line that crosses alone.
    void check_with_lines(std::size_t wedge) {
        constexpr std::size_t checked_blocks = 32;
        const std::size_t all = grid_.blocks(grid_.wedges[wedge]);
        if (all == 0)
            return;
        const std::size_t end = 1 + checks_.checker.pick(all);
        const IndexRange blocks{end - std::min(end, checked_blocks), end};
        const std::size_t top = std::min((blocks.first + blocks.end) * grid_.hop() / 2, spectrum_.size() - 1);
        std::vector spectrum(spectrum_.begin(), spectrum_.end());
        const Wedge& own = grid_.wedges[wedge];
        const auto add_line = [&](std::size_t bin, double power) {
            const Spin spin = Spin{1, -own.drifts.front(), -own.bend}.times(to_double(bin) * grid_.filled);
            add_chirp(spectrum, bin, spin, power);
        };
        for (std::size_t k = 1; k <= max_harmonics; ++k)
            add_line(top / max_harmonics * k, 0.6 * limits_.single);
        add_line(top - top / 256, 100 * limits_.single);
        device_->load(spectrum);
        check(spectrum, wedge, blocks, device_->search(wedge));
        device_->load(spectrum_);
    }

    void add_chirp(std::span<std::complex<float>> spectrum, std::size_t bin, Spin spin, double power) const {
        Fftw<float> fft(grid_.block, true);
        spin.r = to_double(grid_.block) / 2 * grid_.filled;
        for (std::size_t i = 0; i < grid_.block; ++i) {
            const double u = to_double(i) / to_double(grid_.block) / grid_.filled - 0.5;
            const std::complex<float> value(
                std::polar(u < 0.5 ? std::sqrt(power / grid_.filled) / to_double(grid_.block) : 0,
                           2 * std::numbers::pi * spin.turns_at(u)));
            fft.input()[2 * i] = value.real();
            fft.input()[2 * i + 1] = value.imag();
        }
        const std::span<const std::complex<float>> line = fft.run();
        for (std::size_t i = 0; i < line.size(); ++i)
            if (const std::size_t place = bin + i - line.size() / 2; place < spectrum.size())
                spectrum[place] += line[i];
    }

    void check(Spectrum spectrum, std::size_t wedge, IndexRange blocks, std::vector<PlaneHit> hits) {
        const Timed timed("checks");
        const std::lock_guard lock(checks_.mutex);
        const std::vector<PlaneColumn> found = device_->powers();
        const PlanePart host(grid_, limits_, spectrum, wedge, blocks, found);
        std::erase_if(hits, [&, stage_cells = grid_.stage_cells()](const PlaneHit& hit) {
            const std::size_t column = hit.cell % stage_cells * cell_columns;
            return column < host.columns.first || column >= host.columns.end;
        });

        float brightest = limits_.single;
        for (const std::complex<float> value : spectrum)
            brightest = std::max(brightest, power_of(value));
        const double amplitude_error = 1e-4 + 2e-6 * std::sqrt(brightest);
        compare_bytes(std::span(found).subspan(host.columns.first, host.columns.size()), host.powers,
                      grid_.wedges[wedge], 1 + 2 * amplitude_error * std::sqrt(limits_.single) * limits_.scale());
        compare_singles(singles_of(hits), singles_of(host.hits), amplitude_error);
        compare_singles(singles_of(host.hits), singles_of(hits), amplitude_error);
        if (!std::ranges::equal(std::span(hits).subspan(singles_of(hits).size()),
                                std::span(host.hits).subspan(singles_of(host.hits).size())))
            throw MismatchError("the sums of harmonics cross at other places than the host's");
    }

    void compare_bytes(std::span<const PlaneColumn> found, std::span<const PlaneColumn> expected, const Wedge& wedge,
                       double tolerance) const {
        const auto most = static_cast<int>(std::min(tolerance, 255.0));
        for (std::size_t column = 0; column < found.size(); ++column)
            for (std::size_t trial = 0; trial < wedge.trials() && found[column] != expected[column]; ++trial) {
                const auto [low, high] = std::minmax(found[column].at(trial), expected[column].at(trial));
                const bool is_at_limit = high >= 255 - most && low == std::lrint(limits_.scale());
                if (high - low > most && !is_at_limit)
                    throw_mismatch("an accelerated power", found[column].at(trial) / limits_.scale(),
                                   expected[column].at(trial) / limits_.scale());
            }
    }

    [[nodiscard]] std::span<const PlaneHit> singles_of(std::span<const PlaneHit> hits) const {
        return {hits.begin(), std::ranges::lower_bound(hits, grid_.stage_cells(), {}, &PlaneHit::cell)};
    }

    void compare_singles(std::span<const PlaneHit> some, std::span<const PlaneHit> others, double error) const {
        for (const PlaneHit& hit : some) {
            const auto other = std::ranges::lower_bound(others, hit.cell, {}, &PlaneHit::cell);
            const double power =
                other != others.end() && other->cell == hit.cell ? other->single_power() : limits_.single;
            if (!(std::abs(std::sqrt(hit.single_power()) - std::sqrt(power)) <= error + 1e-4 * std::sqrt(power)))
                throw MismatchError(fmt::format("an accelerated power is {:.7g} on one side and {:.7g} on the other",
                                                hit.single_power(), power));
        }
    }

    std::unique_ptr<Plane> device_;
    const AccelGrid& grid_;
    const PlaneLimits& limits_;
    PlaneChecks& checks_;
    Spectrum spectrum_;
};

} // namespace

std::unique_ptr<Plane> with_checks(std::unique_ptr<Plane> device, const AccelGrid& grid, const PlaneLimits& limits,
                                   PlaneChecks& checks) {
    return std::make_unique<CheckedPlane>(std::move(device), grid, limits, checks);
}

} // namespace ozma::dispersed
