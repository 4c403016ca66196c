// Folds stored spectra for many sources in one reading.
//
// Whole spectra are added into [bin][channel], at the phase that they would have at the top of the band. That is one
// vectorised addition for each value and source. Only when a part of time is complete is each channel's profile rotated
// by its dispersion delay, and added to its strip. The channels lie in blocks, so that a block of some hundred spectra
// stays in the cache while every source takes it.
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/pictures/excerpt.hpp"
#include "pipeline/search/pulse/pictures/fold_filling.hpp"
#include "pipeline/search/pulse/pictures/levels.hpp"

#include <map>

namespace ozma::pictures {
namespace {

constexpr std::size_t block_channels = 64;
constexpr std::size_t fold_piece_values = std::size_t{1} << 19;

struct alignas(64) ChannelBlock {
    std::array<float, block_channels> values{};
};

// The selected channels of one channel group.
struct FoldedGroup {
    std::size_t channel_group = 0;
    std::vector<const dispersed::Channel*> channels; // from the highest frequency down
    IndexRange bins{};                               // of a spectrum, which hold them all
    std::vector<float> means{};                      // [bin - bins.first]
    std::vector<float> gains{};                      // the same; 0 for a channel that is left out
};

std::vector<FoldedGroup> folded_groups(const PulseRun& pulse_run) {
    constexpr std::size_t measured_spectra = 2048;
    std::map<std::size_t, std::vector<const dispersed::Channel*>> by_group;
    for (const dispersed::Channel& channel : pulse_run.band.channels)
        by_group[pulse_run.axes.lane_of(channel.subband).channel_group].push_back(&channel);
    std::vector<FoldedGroup> groups;
    for (const auto& [channel_group, channels] : by_group) {
        std::vector<std::size_t> bins;
        for (const dispersed::Channel* const channel : channels)
            bins.push_back(channel->bin);
        const dispersed::Scaling levels =
            measure_levels(pulse_run, channel_group, bins, {0, pulse_run.band.samples}, measured_spectra);
        FoldedGroup& group = groups.emplace_back(
            FoldedGroup{channel_group, channels, {std::ranges::min(bins), std::ranges::max(bins) + 1}});
        group.means.resize(group.bins.size());
        group.gains.resize(group.bins.size());
        for (std::size_t i = 0; i < bins.size(); ++i) {
            group.means[bins[i] - group.bins.first] = levels.means[i];
            group.gains[bins[i] - group.bins.first] = levels.gains[i];
        }
    }
    return groups;
}

std::size_t blocks_in(const PulseRun& pulse_run) {
    return fft::divide_up(pulse_run.axes.bins(), block_channels);
}

std::size_t piece_spectra_of(const PulseRun& pulse_run) {
    return std::max<std::size_t>(fold_piece_values / block_channels / blocks_in(pulse_run), 1);
}

// Each channel group's time is cut into so many tasks, whatever the number of threads.
std::size_t stretches_of(const PulseRun& pulse_run) {
    return std::clamp<std::size_t>(pulse_run.band.samples / 1024, 1, 64);
}

// Writes a spectrum less its means into blocks that lie `pitch` apart. Blanks become 0.
OZMA_VECTORIZED void spread_excess(std::span<const float> spectrum, const float* __restrict means,
                                   ChannelBlock* __restrict blocks, std::size_t pitch) {
    const float* __restrict const values = spectrum.data();
    for (std::size_t first = 0; first < spectrum.size(); first += block_channels) {
        float* __restrict const excess = blocks[first / block_channels * pitch].values.data();
        const std::size_t count = std::min(block_channels, spectrum.size() - first);
        for (std::size_t k = 0; k < count; ++k)
            excess[k] = dispersed::if_finite(values[first + k], values[first + k] - means[first + k]);
    }
}

// Adds one block of each spectrum to the sums of its column. Four of one column are added at once, which saves stores.
OZMA_VECTORIZED void add_blocks(const ChannelBlock* __restrict blocks, std::span<const std::uint16_t> columns,
                                ChannelBlock* __restrict sums) {
    for (std::size_t i = 0; i < columns.size();) {
        ChannelBlock& own = sums[columns[i]];
        const ChannelBlock* const next = blocks + i;
        if (i + 4 <= columns.size() && std::ranges::count(columns.subspan(i + 1, 3), columns[i]) == 3) {
            for (std::size_t k = 0; k < block_channels; ++k)
                own.values[k] += (next[0].values[k] + next[1].values[k]) + (next[2].values[k] + next[3].values[k]);
            i += 4;
        } else {
            for (std::size_t k = 0; k < block_channels; ++k)
                own.values[k] += next->values[k];
            ++i;
        }
    }
}

// What one task adds to one cube: profiles, by their strip and part.
using Profiles = std::map<std::pair<std::size_t, std::size_t>, std::vector<Cell>>;

// One source's profile in each channel, over consecutive spectra of one part.
class ChannelFolds {
public:
    ChannelFolds(const PulseRun& pulse_run, const FoldGrid& grid)
        : pulse_run_(pulse_run), grid_(grid), bins_(grid.phase.cells), sums_(bins_ * blocks_in(pulse_run)),
          counts_(bins_) {}

    // Returns the end of the part that begins with these spectra, or their own end.
    std::size_t begin(IndexRange spectra) {
        const std::size_t part = grid_.part_of(bin_of(spectra.first));
        spectra_ = spectra;
        for (std::size_t last = spectra.first; last + 1 < spectra_.end;) {
            const std::size_t middle = (last + spectra_.end) / 2;
            (grid_.part_of(bin_of(middle)) == part ? last : spectra_.end) = middle;
        }
        return spectra_.end;
    }

    // Finds the columns of the spectra that add() will take. The excerpt starts with the first of them.
    void place(IndexRange spectra, const Excerpt& excerpt) {
        columns_.clear();
        for (std::size_t i = 0; i < spectra.size(); ++i) {
            columns_.push_back(static_cast<std::uint16_t>(grid_.column_of(bin_of(spectra.first + i))));
            counts_[columns_.back()] += excerpt.is_lost(i) ? 0 : 1;
        }
    }

    void add(std::size_t block, const ChannelBlock* spectra) { add_blocks(spectra, columns_, &sums_[block * bins_]); }

    // Dedisperses the channels into their strips, and starts afresh.
    void finish(const FoldedGroup& group, Profiles& profiles) {
        std::map<std::size_t, std::vector<ChannelProfile>> strips;
        for (const dispersed::Channel* const channel : group.channels)
            if (const std::size_t index = channel->bin - group.bins.first; group.gains[index] > 0)
                strips[grid_.strips.nearest_cell(channel->hz_at(0.5))].push_back(
                    measure(index, channel->hz_at(0.5), group.gains[index]));
        for (auto& [strip, channels] : strips) {
            limit_bad_channels(channels);
            for (const ChannelProfile& channel : channels)
                add_dedispersed(channel, strip, profiles);
        }
        std::ranges::fill(sums_, ChannelBlock{});
        std::ranges::fill(counts_, 0.0);
    }

private:
    struct ChannelProfile {
        const ChannelBlock* sums = nullptr; // [column]
        std::size_t index = 0;              // in each of those
        double hz = 0;
        double gain = 0;
        double level = 0; // of one value
        double power = 0; // the sum of the bins' squared S/N
    };

    [[nodiscard]] double time_of(double spectrum) const {
        return pulse_run_.run.start_s + (spectrum + 0.5) * pulse_run_.band.sample_s;
    }
    [[nodiscard]] std::int64_t bin_of(std::size_t spectrum) const { return grid_.bin_at(time_of(to_double(spectrum))); }

    // A part of many turns is levelled here. With few, a part's spectra may be only a piece of a turn.
    [[nodiscard]] ChannelProfile measure(std::size_t index, double hz, double gain) const {
        constexpr std::size_t many_turns = 16;
        ChannelProfile profile{&sums_[index / block_channels * bins_], index % block_channels, hz, gain};
        Cell all;
        double squares = 0;
        for (std::size_t column = 0; column < bins_; ++column)
            if (const double sum = profile.sums[column].values[profile.index]; counts_[column] > 0) {
                all += {sum, counts_[column]};
                squares += sum * sum / counts_[column];
            }
        profile.level = grid_.turns >= many_turns * grid_.parts.cells && all.count > 0 ? all.mean() : 0;
        profile.power = std::max(squares - profile.level * all.sum, 0.0) * gain * gain;
        return profile;
    }

    // A channel whose profile varies far more than is usual in its strip is scaled down to that limit. It then cannot
    // drown the strip, but still shows if the candidate is its doing.
    void limit_bad_channels(std::span<ChannelProfile> channels) const {
        constexpr std::size_t min_channels = 3;
        if (channels.size() < min_channels)
            return;
        std::vector<float> powers;
        for (const ChannelProfile& channel : channels)
            powers.push_back(static_cast<float>(channel.power));
        const auto filled = std::ranges::count_if(counts_, [](double count) { return count > 0; });
        const double limit = median(powers) * (3 + 40 / std::max(to_double(filled), 1.0)); // few bins scatter more
        for (ChannelProfile& channel : channels)
            if (channel.power > limit)
                channel.gain *= std::sqrt(limit / channel.power);
    }

    // Spectra of several turns count as the turn in their middle.
    void add_dedispersed(const ChannelProfile& channel, std::size_t strip, Profiles& profiles) const {
        const double middle_s = time_of(to_double(spectra_.first + spectra_.end - 1) / 2);
        const std::int64_t delay = std::llround(
            grid_.place_at(middle_s) - grid_.place_at(middle_s - pulse_run_.delay_from_top_s(grid_.dm, channel.hz)));
        const std::int64_t spanned = bin_of(spectra_.end - 1) + 1 - bin_of(spectra_.first);
        const std::int64_t count = std::min(spanned, static_cast<std::int64_t>(bins_));
        const std::int64_t first = bin_of(spectra_.first) + (spanned - count) / 2;
        std::size_t from = grid_.column_of(first);
        for (std::int64_t bin = first - delay, end = bin + count; bin < end;) {
            std::vector<Cell>& profile = profiles[{strip, grid_.part_of(bin)}];
            profile.resize(bins_);
            for (std::size_t to = grid_.column_of(bin); to < bins_ && bin < end; ++to, ++bin) {
                const double excess = channel.sums[from].values[channel.index] - channel.level * counts_[from];
                profile[to] += {excess * channel.gain, counts_[from]};
                from = from + 1 == bins_ ? 0 : from + 1;
            }
        }
    }

    const PulseRun& pulse_run_;
    const FoldGrid& grid_;
    std::size_t bins_;
    IndexRange spectra_;
    std::vector<ChannelBlock> sums_;     // [block][column]
    std::vector<double> counts_;         // [column]
    std::vector<std::uint16_t> columns_; // [spectrum of the piece]
};

// Each thread has its own.
class SpectraFolder {
public:
    SpectraFolder(const PulseRun& pulse_run, std::span<const FoldCube> cubes)
        : pulse_run_(pulse_run), excerpt_(pulse_run.context, 1), piece_spectra_(piece_spectra_of(pulse_run)),
          blocks_(piece_spectra_ * blocks_in(pulse_run)) {
        for (const FoldCube& cube : cubes)
            folds_.emplace_back(pulse_run, cube.grid);
    }

    // Returns what to add to each cube.
    std::vector<Profiles> fold(const FoldedGroup& group, IndexRange spectra) {
        std::vector<Profiles> profiles(folds_.size());
        std::vector<std::size_t> part_ends(folds_.size(), spectra.first);
        for (std::size_t first = spectra.first, end = 0; first < spectra.end; first = end) {
            for (std::size_t i = 0; i < folds_.size(); ++i)
                if (part_ends[i] == first)
                    part_ends[i] = folds_[i].begin({first, spectra.end});
            end = std::min(first + piece_spectra_, std::ranges::min(part_ends));
            add_piece(group, {first, end});
            for (std::size_t i = 0; i < folds_.size(); ++i)
                if (part_ends[i] == end)
                    folds_[i].finish(group, profiles[i]);
        }
        return profiles;
    }

private:
    void add_piece(const FoldedGroup& group, IndexRange spectra) {
        excerpt_.load(group.channel_group, pulse_run_.run.first_sample + spectra.first, spectra.size());
        for (std::size_t i = 0; i < spectra.size(); ++i)
            spread_excess(excerpt_.spectrum(i, group.bins), group.means.data(), &blocks_[i], piece_spectra_);
        for (ChannelFolds& fold : folds_)
            fold.place(spectra, excerpt_);
        for (std::size_t block = 0; block * block_channels < group.bins.size(); ++block)
            for (ChannelFolds& fold : folds_)
                fold.add(block, &blocks_[block * piece_spectra_]);
    }

    const PulseRun& pulse_run_;
    Excerpt excerpt_;
    std::size_t piece_spectra_;
    std::vector<ChannelBlock> blocks_; // [block][spectrum]
    std::vector<ChannelFolds> folds_;
};

double values_in(const PulseRun& pulse_run) {
    return to_double(pulse_run.band.samples * pulse_run.run.lanes.size() * pulse_run.axes.bins());
}

} // namespace

Effort effort_of_reading(const PulseRun& pulse_run) {
    constexpr double value_work = 0.5;
    return {value_work * values_in(pulse_run),
            2 * sizeof(ChannelBlock) * piece_spectra_of(pulse_run) * blocks_in(pulse_run)};
}

Effort effort_of_adding(const PulseRun& pulse_run, const FoldGrid& grid) {
    constexpr double value_work = 0.1;
    const std::size_t parts = grid.parts.cells / stretches_of(pulse_run) + 2; // in a task; two tasks' may wait
    return {value_work * values_in(pulse_run), grid.phase.cells * (sizeof(ChannelBlock) * blocks_in(pulse_run) +
                                                                   2 * sizeof(Cell) * parts * grid.strips.cells)};
}

void fold_spectra(const PulseRun& pulse_run, std::span<FoldCube> cubes) {
    const std::vector<FoldedGroup> groups = folded_groups(pulse_run);
    const std::size_t stretches = stretches_of(pulse_run);
    std::uint64_t thread_bytes = effort_of_reading(pulse_run).thread_bytes;
    for (const FoldCube& cube : cubes)
        thread_bytes += effort_of_adding(pulse_run, cube.grid).thread_bytes;
    run_in_order(
        groups.size() * stretches, pulse_run.context.parallelism(thread_bytes),
        [&] {
            return [&, folder = SpectraFolder(pulse_run, cubes)](std::size_t task) mutable {
                const std::size_t stretch = task % stretches;
                return folder.fold(groups[task / stretches], {pulse_run.band.samples * stretch / stretches,
                                                              pulse_run.band.samples * (stretch + 1) / stretches});
            };
        },
        [&](const std::vector<Profiles>& found) {
            for (std::size_t i = 0; i < cubes.size(); ++i)
                for (const auto& [place, profile] : found[i]) {
                    const std::span<Cell> row = cubes[i].strips[place.first].row(place.second);
                    for (std::size_t column = 0; column < row.size(); ++column)
                        row[column] += profile[column];
                }
        });
}

} // namespace ozma::pictures
