#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/fourier/plane.hpp"

#include <algorithm>
#include <map>

namespace ozma::dispersed {
namespace {

using Complex = std::complex<float>;
using Cells = std::map<std::size_t, std::uint32_t>; // PlaneHit's `cell` and `best`

void note_crossing(Cells& cells, std::size_t first_cell, std::size_t score, std::size_t trial, std::size_t column) {
    std::uint32_t& best = cells[first_cell + column / cell_columns];
    best = std::max(best,
                    static_cast<std::uint32_t>((score * wedge_trials + trial) * cell_columns + column % cell_columns));
}

std::size_t column_of(std::size_t top, std::size_t harmonic, std::size_t stage) {
    return (top * harmonic + (std::size_t{1} << stage) / 2) >> stage;
}

std::vector<PlaneHit> hits_of(const Cells& cells, std::span<const PlaneColumn> powers, std::size_t stage_cells) {
    std::vector<PlaneHit> hits;
    for (const auto& [cell, best] : cells) {
        PlaneHit& hit = hits.emplace_back(PlaneHit{static_cast<std::uint32_t>(cell), best});
        const std::size_t stage = cell / stage_cells;
        const std::size_t top = cell % stage_cells * cell_columns + best % cell_columns;
        for (std::size_t j = 0; j >> stage == 0; ++j)
            hit.powers.at(j) = powers[column_of(top, j + 1, stage)].at(hit.trial());
    }
    return hits;
}

OZMA_VECTORIZED void multiply_all(const Complex* __restrict some, const Complex* __restrict others, std::size_t count,
                                  float* __restrict products) {
    for (std::size_t i = 0; i < count; ++i) {
        products[2 * i] = some[i].real() * others[i].real() - some[i].imag() * others[i].imag();
        products[2 * i + 1] = some[i].real() * others[i].imag() + some[i].imag() * others[i].real();
    }
}

// Returns whether any power reaches the limit.
OZMA_VECTORIZED bool to_bytes(const Complex* __restrict values, std::size_t count, float limit, float scale,
                              std::uint8_t* __restrict bytes) {
    std::uint32_t any = 0;
    for (std::size_t i = 0; i < count; ++i) {
        const float power = values[i].real() * values[i].real() + values[i].imag() * values[i].imag();
        const std::uint32_t crosses = power < limit ? 0U : ~0U;
        const auto byte_of = [&](float own) { return std::bit_cast<std::uint32_t>(own * scale + 0x1p23F); };
        bytes[i] = static_cast<std::uint8_t>((byte_of(power) & ~crosses) | (byte_of(1) & crosses));
        any |= crosses;
    }
    return any != 0;
}

// From [trial][count] to [count][trial], with the columns `step` apart.
OZMA_VECTORIZED void to_columns(const std::uint8_t* __restrict rows, std::size_t count, PlaneColumn* __restrict columns,
                                std::size_t step) {
    constexpr std::size_t run = 64;
    std::array<std::uint8_t, run * wedge_trials> turned{};
    for (std::size_t first = 0; first < count; first += run) {
        for (std::size_t i = 0; i < run; ++i)
#pragma GCC unroll 16
            for (std::size_t trial = 0; trial < wedge_trials; ++trial)
                turned[i * wedge_trials + trial] = rows[trial * count + first + i];
        for (std::size_t i = 0; i < run; ++i)
            std::copy_n(&turned[i * wedge_trials], wedge_trials, columns[(first + i) * step].data());
    }
}

using RunSums = std::array<std::array<std::uint16_t, wedge_trials>, 64>; // [column][trial]

OZMA_VECTORIZED void add_harmonic(const PlaneColumn* __restrict powers, IndexRange tops, std::size_t harmonic,
                                  std::size_t stage, RunSums& __restrict sums) {
    for (std::size_t i = 0; i < tops.size(); ++i) {
        const std::uint8_t* const __restrict bytes = powers[column_of(tops.first + i, harmonic, stage)].data();
        std::uint16_t* const __restrict own = sums[i].data();
#pragma GCC unroll 1
        for (std::size_t trial = 0; trial < wedge_trials; ++trial)
            own[trial] = static_cast<std::uint16_t>(own[trial] + bytes[trial]);
    }
}

OZMA_VECTORIZED std::uint16_t highest_of(const RunSums& sums) {
    std::array<std::uint16_t, wedge_trials> highest{};
    for (const auto& own : sums)
#pragma GCC unroll 1
        for (std::size_t trial = 0; trial < wedge_trials; ++trial)
            highest[trial] = std::max(highest[trial], own[trial]);
    return std::ranges::max(highest);
}

void sum_harmonics(std::span<const PlaneColumn> powers, const AccelGrid& grid, const Wedge& wedge, IndexRange columns,
                   const PlaneLimits& limits, Cells& cells) {
    const std::size_t stage_cells = grid.stage_cells();
    for (std::size_t first = columns.first; first < columns.end; first += RunSums().size()) {
        RunSums sums{};
        const IndexRange tops{first, std::min(first + sums.size(), columns.end)};
        add_harmonic(powers.data(), tops, 1, 0, sums);
        for (std::size_t stage = 1; stage < grid.stages; ++stage) {
            for (std::size_t j = 1; j >> stage == 0; j += 2)
                add_harmonic(powers.data(), tops, j, stage, sums);
            if (highest_of(sums) < limits.sums[stage])
                continue;
            for (std::size_t top = std::max(tops.first, grid.fundamentals.first << stage);
                 top < std::min(tops.end, grid.fundamentals.end << stage); ++top)
                for (std::size_t trial = 0; trial < wedge.trials(); ++trial)
                    if (const std::uint16_t sum = sums.at(top - first).at(trial); sum >= limits.sums[stage])
                        note_crossing(cells, stage * stage_cells, sum, trial, top);
        }
    }
}

class Correlator {
public:
    Correlator(const AccelGrid& grid, const PlaneLimits& limits)
        : grid_(grid), limits_(limits), filters_(grid.filters()), slopes_(grid.slopes()), fft_(grid.block, true),
          baseband_(grid.block), shifted_(grid.block), rows_(wedge_trials * grid.hop()) {}

    // Fills the columns of some blocks, and returns their single powers' crossings.
    Cells run(std::span<const Complex> spectrum, std::size_t wedge, IndexRange blocks, std::span<PlaneColumn> powers) {
        const std::span<const std::int64_t> slopes = std::span(slopes_).subspan(wedge * (wedge_trials + 1));
        Cells cells;
        for (std::size_t block = blocks.first; block < blocks.end; ++block) {
            mix_down(spectrum, block, filter(grid_.zero_w(), AccelGrid::rows_at(slopes[wedge_trials], block)));
            for (std::size_t offset = 0; offset < grid_.oversampling; ++offset) {
                correlate(grid_.wedges[wedge], slopes, block, offset, cells);
                to_columns(rows_.data(), grid_.hop(), &powers[(block - blocks.first) * grid_.block_columns() + offset],
                           grid_.oversampling);
            }
        }
        return cells;
    }

private:
    [[nodiscard]] const Complex* filter(std::size_t zero, std::int64_t rows) const {
        return &filters_[(zero + static_cast<std::size_t>(rows)) * grid_.block];
    }

    // The inverse transform is the forward one, read backwards.
    void mix_down(std::span<const Complex> spectrum, std::size_t block, const Complex* bend) {
        const std::span<float> input = fft_.input();
        for (std::size_t i = 0; i < grid_.block; ++i) {
            const std::size_t bin = block * grid_.hop() - grid_.margin + i;
            const Complex value = bin < spectrum.size() ? spectrum[bin] : 0;
            input[2 * i] = value.real();
            input[2 * i + 1] = value.imag();
        }
        const std::span<const Complex> backwards = fft_.run();
        shifted_[0] = backwards[0];
        std::reverse_copy(backwards.begin() + 1, backwards.end(), shifted_.begin() + 1);
        multiply_all(shifted_.data(), bend, grid_.block, reinterpret_cast<float*>(baseband_.data()));
    }

    void correlate(const Wedge& wedge, std::span<const std::int64_t> slopes, std::size_t block, std::size_t offset,
                   Cells& cells) {
        const std::size_t hop = grid_.hop();
        const std::size_t first = block * hop * grid_.oversampling + offset;
        multiply_all(baseband_.data(), filter(offset, 0), grid_.block, reinterpret_cast<float*>(shifted_.data()));
        for (std::size_t trial = 0; trial < wedge.trials(); ++trial) {
            std::uint8_t* const bytes = &rows_[trial * hop];
            const std::int64_t rows = AccelGrid::rows_at(slopes[trial], block);
            if (trial > 0 && rows == AccelGrid::rows_at(slopes[trial - 1], block)) {
                std::copy_n(bytes - hop, hop, bytes);
                continue;
            }
            multiply_all(shifted_.data(), filter(grid_.zero_z(), rows), grid_.block, fft_.input().data());
            const std::span<const Complex> values = fft_.run().subspan(grid_.margin, hop);
            if (!to_bytes(values.data(), hop, limits_.single, limits_.scale(), bytes))
                continue;
            for (std::size_t i = 0; i < hop; ++i)
                if (const std::size_t column = first + i * grid_.oversampling; power_of(values[i]) >= limits_.single &&
                                                                               column >= grid_.fundamentals.first &&
                                                                               column < wedge.columns)
                    note_crossing(cells, 0, std::bit_cast<std::uint32_t>(power_of(values[i])) >> 8, trial, column);
        }
    }

    const AccelGrid& grid_;
    const PlaneLimits& limits_;
    std::vector<Complex> filters_;
    std::vector<std::int64_t> slopes_;
    Fftw<float> fft_;
    std::vector<Complex> baseband_;
    std::vector<Complex> shifted_;
    std::vector<std::uint8_t> rows_; // [trial][hop]
};

class HostPlane final : public Plane {
public:
    HostPlane(const AccelGrid& grid, const PlaneLimits& limits)
        : grid_(grid), limits_(limits), correlator_(grid, limits), powers_(grid.pitch()) {}

    void load(std::span<const Complex> spectrum) override { spectrum_ = spectrum; }

    std::vector<PlaneHit> search(std::size_t index) override {
        const Wedge& wedge = grid_.wedges[index];
        Cells cells = correlator_.run(spectrum_, index, {0, grid_.blocks(wedge)}, powers_);
        sum_harmonics(powers_, grid_, wedge, {0, wedge.columns}, limits_, cells);
        return hits_of(cells, powers_, grid_.stage_cells());
    }

    std::vector<PlaneColumn> powers() override { return powers_; }

private:
    const AccelGrid& grid_;
    const PlaneLimits& limits_;
    Correlator correlator_;
    std::span<const Complex> spectrum_;
    std::vector<PlaneColumn> powers_;
};

} // namespace

PlanePart::PlanePart(const AccelGrid& grid, const PlaneLimits& limits, std::span<const Complex> spectrum,
                     std::size_t wedge, IndexRange blocks, std::span<const PlaneColumn> device_powers)
    : columns{blocks.first * grid.block_columns(),
              std::min(blocks.end * grid.block_columns(), grid.wedges[wedge].columns)},
      powers(blocks.size() * grid.block_columns()) {
    Cells cells = Correlator(grid, limits).run(spectrum, wedge, blocks, powers);
    sum_harmonics(device_powers, grid, grid.wedges[wedge], columns, limits, cells);
    hits = hits_of(cells, device_powers, grid.stage_cells());
}

std::unique_ptr<Plane> make_host_plane(const AccelGrid& grid, const PlaneLimits& limits) {
    return std::make_unique<HostPlane>(grid, limits);
}

} // namespace ozma::dispersed
