#include "pipeline/stages/dedisperse/checks.hpp"

#include "pipeline/compute/compare.hpp"
#include "pipeline/compute/sample_buffer.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"
#include "pipeline/stages/dedisperse/host_dedisperser.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

#include <fmt/core.h>

#include <numeric>

namespace ozma::dispersed {
namespace {

constexpr std::size_t sampled_one_in = 8;
// To check a move or a slide, the host must wait until the device has done all its work.
constexpr std::size_t copies_per_check = 128;

// Requires each wanted hit to have a match in `among`. Hits that are just at their limit, or faint beside a bright
// pulse, are excused, since rounding decides them.
void find_each(std::span<const Hit> wanted, std::span<const Hit> among, const FineRules& rules) {
    const auto cell_of = [](const Hit& hit) { return std::pair(hit.task, hit.start / cell_samples); };
    const auto rank = [&](const Hit& hit) {
        return rank_of(rules.boxcars[hit.boxcar].gamma_shape, hit.sum / to_double(rules.boxcars[hit.boxcar].width));
    };
    const float brightest = wanted.empty() ? 0 : std::ranges::max(wanted, {}, &Hit::sum).sum;
    for (const Hit& hit : wanted) {
        if (hit.sum < std::max(1.01F * rules.boxcars[hit.boxcar].limit, 1e-3F * brightest))
            continue;
        const auto other = std::ranges::lower_bound(among, cell_of(hit), {}, cell_of);
        if (other == among.end() || cell_of(*other) != cell_of(hit) || !(rank(*other) > 0.99 * rank(hit)))
            throw MismatchError(fmt::format("a boxcar's sum of {:.5g} is found by only one of them", hit.sum));
    }
}

void compare(const FineResult& device, const FineResult& host, const FineRules& rules) {
    require_close(device.probes, host.probes, "the fine trials' powers");
    find_each(device.hits, host.hits, rules);
    find_each(host.hits, device.hits, rules);
}

class Checked final : public Dedisperser {
public:
    Checked(std::unique_ptr<Dedisperser> device, const DmPlan& plan, const DedispersionTables& tables, Checks checks,
            std::size_t threads)
        : device_(std::move(device)), plan_(plan), tables_(tables),
          host_(checks == Checks::all ? make_host_dedisperser(plan, tables, threads) : nullptr),
          calls_(tables.trees.size()), checker_(checks) {
        if (plan.coherent)
            filter_.emplace(plan);
    }

    FineResult take(const Chunk& chunk) override {
        FineResult result = device_->take(chunk);
        const FineResult host_result = host_ ? host_->take(chunk) : FineResult{};
        const bool due = chunks_++ % sampled_one_in <= 1 || chunk.first_sample + chunk.samples == plan_.band.samples;
        if (!plan_.coherent) {
            const std::size_t first = checker_.pick(plan_.band.channels.size()) * plan_.chunk_samples;
            if (!chunk.power.empty())
                require_close(read_one({first, first + chunk.samples}),
                              std::span(chunk.power).subspan(first, chunk.samples), "the spectra");
            return result;
        }
        const FineRules rules(plan_, chunk);
        for (const Hit& hit : result.hits)
            if (hit.task >= plan_.coherent_dms() * chunk.frames || hit.boxcar >= rules.boxcars.size())
                throw MismatchError("a fine trial's hit lies outside the search");
        if (host_)
            compare(result, host_result, rules);
        if (due)
            check_task(chunk, rules,
                       {checker_.pick(plan_.coherent_dms()), checker_.pick(plan_.band.channels.size()),
                        checker_.pick(chunk.frames), blocks_near(checker_.pick(plan_.coherent->blocks() + 1))},
                       result);
        if (!result.hits.empty()) {
            const Hit best = std::ranges::max(
                result.hits, {}, [&](const Hit& hit) { return hit.sum / rules.boxcars[hit.boxcar].limit; });
            check_task(chunk, rules,
                       {best.task / chunk.frames, 0, best.task % chunk.frames, blocks_near(best.start / block_hop)},
                       result);
        }
        return result;
    }

    void move(const Move& move) override {
        device_->move(move);
        if (host_)
            host_->move(move);
        if (tables_.trees[move.octave].rows.empty() || !is_due(move.octave, &Calls::moves, copies_per_check))
            return;
        const Row& row = pick_row(move.octave);
        const std::size_t first = row.source + move.from;
        std::vector<float> bins(move.count);
        move_bins(move, row,
                  read_one({first, first + (move.ended ? 1 : move.count * (move.octave == 0 ? 1 : 2))}).data(), bins);
        require_close(read_one({row.fresh + move.to, row.fresh + move.to + move.count}), bins, "binned powers");
    }

    void expect_search(std::size_t octave, std::span<const BoxcarScales> scalings) override {
        device_->expect_search(octave, scalings);
    }

    std::vector<float> search(std::size_t index, const TrialBatch& batch,
                              std::span<const BoxcarScales> scalings) override {
        std::vector<float> scores = device_->search(index, batch, scalings);
        const Octave& octave = plan_.octaves[index];
        const Tree& tree = tables_.trees[index];
        const std::span<const Sum> series = tree.series(batch);
        const auto best = static_cast<std::size_t>(std::ranges::max_element(scores) - scores.begin());
        if (is_due(index, &Calls::searches, 4 * sampled_one_in) || !(scores[best] < 1)) {
            const Timed timed("checks");
            const std::size_t stretch = best % octave.stretches;
            const auto check = [&](const Sum& sum) { return checked_sum(tree, sum, sum.in_stretch(octave, stretch)); };
            for (const IndexRange& level : std::span(batch.levels).first(batch.levels.size() - 1))
                check(tree.sums[level.first + checker_.pick(level.size())]);
            check_score(check(series[best / octave.stretches]), scalings[stretch], scores[best]);
        }
        if (host_) {
            static_cast<void>(host_->search(index, batch, scalings));
            std::vector<IndexRange> all;
            for (const Sum& sum : series)
                all.push_back({sum.first, sum.first + sum.length});
            const std::vector<float> values = device_->read(all);
            require_close(values, host_->read(all), "dedispersed series",
                          level_of(index) * to_double(plan_.band.channels.size()));
            for (std::size_t stretch = 0; stretch < octave.stretches; ++stretch)
                for (std::size_t i = 0; i < series.size(); ++i)
                    check_score(std::span(values).subspan(i * series[i].length + stretch * octave.length),
                                scalings[stretch], scores[i * octave.stretches + stretch]);
        }
        return scores;
    }

    void slide(std::size_t octave) override {
        if (tables_.trees[octave].rows.empty())
            return;
        const Row& row = pick_row(octave);
        const std::size_t length = plan_.octaves[octave].fresh_bins();
        const bool due = is_due(octave, &Calls::slides, copies_per_check) && row.first < row.fresh;
        const std::vector<float> kept = due ? read_one({row.first + length, row.fresh + length}) : std::vector<float>{};
        device_->slide(octave);
        if (host_)
            host_->slide(octave);
        if (due)
            require_close(read_one({row.first, row.fresh}), kept, "earlier powers");
    }

    std::vector<float> read(std::span<const IndexRange> parts) override { return device_->read(parts); }
    std::span<const float> view(IndexRange part) override { return device_->view(part); }

    void write(std::size_t first, std::span<const float> values) override {
        device_->write(first, values);
        if (host_)
            host_->write(first, values);
    }

private:
    struct Calls {
        Checker::Calls moves = 0;
        Checker::Calls searches = 0;
        Checker::Calls slides = 0;
    };

    bool is_due(std::size_t octave, Checker::Calls Calls::*kind, std::size_t interval) {
        return checker_.is_due_at_random(calls_[octave].*kind, interval);
    }
    const Row& pick_row(std::size_t octave) {
        return tables_.trees[octave].rows[checker_.pick(tables_.trees[octave].rows.size())];
    }
    std::vector<float> read_one(IndexRange part) { return device_->read({&part, 1}); }
    [[nodiscard]] double level_of(std::size_t octave) const {
        return plan_.coherent ? to_double(plan_.octaves[octave].bin * plan_.band.polarizations) : 0;
    }

    // A few blocks of a frame, since each takes as long as the coherent filter does.
    [[nodiscard]] IndexRange blocks_near(std::size_t block) const {
        constexpr std::size_t reach = 2;
        return {block - std::min(block, reach), std::min(block + reach, plan_.coherent->blocks())};
    }

    void check_task(const Chunk& chunk, const FineRules& rules, Task task, const FineResult& all) {
        const Timed timed("checks");
        std::vector<float> bins(plan_.coherent->step / plan_.octaves.front().bin);
        filter_->load(chunk, task.channel, task.frame);
        const FineResult host = filter_->run(chunk, rules, task, bins);
        const std::size_t first =
            (task.dm * plan_.band.channels.size() + task.channel) * plan_.chunk_bins() + task.frame * bins.size();
        require_close(read_one({first, first + bins.size()}), bins, "filtered powers", level_of(0));

        const auto number = static_cast<std::uint32_t>(task.dm * chunk.frames + task.frame);
        const auto first_hit_from = [&](std::size_t block) {
            return std::ranges::lower_bound(all.hits, std::pair(number, static_cast<std::uint32_t>(block * block_hop)),
                                            {}, [](const Hit& hit) { return std::pair(hit.task, hit.start); });
        };
        const std::vector hits(first_hit_from(task.blocks.first), first_hit_from(task.blocks.end));
        const float* const probes =
            all.probes.data() + (host.probes.empty() ? 0 : number * plan_.coherent->blocks() + task.blocks.first);
        compare({hits, {probes, probes + host.probes.size()}}, host, rules);
    }

    // Returns some of a sum's values, once they are found to be the sums of its terms.
    std::vector<float> checked_sum(const Tree& tree, const Sum& sum, IndexRange some) {
        std::vector<IndexRange> parts{{sum.first + some.first, sum.first + some.end}};
        std::vector<std::uint32_t> terms;
        for (const std::uint32_t term : std::span(tree.terms).subspan(sum.first_term, sum.terms)) {
            terms.push_back(static_cast<std::uint32_t>(parts.size() * some.size()));
            parts.push_back({term + some.first, term + some.end});
        }
        std::vector<float> values = device_->read(parts);
        std::vector<float> sums(some.size());
        add_terms(values.data(), terms, sums);
        values.resize(some.size());
        require_close(values, sums, "sums of channels");
        return values;
    }

    static void check_score(std::span<const float> series, const BoxcarScales& scaling, float score) {
        if (const float host = score_series(series, scaling); !(std::abs(score - host) <= 0.01F * (1 + host)))
            throw_mismatch("a series' score", score, host);
    }

    std::unique_ptr<Dedisperser> device_;
    const DmPlan& plan_;
    const DedispersionTables& tables_;
    std::unique_ptr<Dedisperser> host_;
    std::optional<HostFilter> filter_;
    std::vector<Calls> calls_; // [octave]
    std::size_t chunks_ = 0;
    Checker checker_;
};

void search_made_up_spectra(fft::Device& device) {
    Band band;
    band.stored = true;
    band.sample_s = 1e-3;
    band.samples = 64;
    for (std::size_t channel = 0; channel < 35; ++channel)
        band.channels.push_back({0, channel, 1400e6 - 1e6 * to_double(channel), -1e6});
    band.arrange();
    DmPlan plan(band, {.dm_max = 50, .max_width_s = 8e-3}, 1);
    plan.octaves.front().stretches = 2;
    const DedispersionTables tables(plan);
    Chunk chunk{0, band.samples, std::vector(band.channels.size(), Level{1, 0, 1})};
    chunk.power.resize(band.channels.size() * plan.chunk_samples);
    fill_with_random_samples(fft::cf32, std::as_writable_bytes(std::span(chunk.power)));

    const std::unique_ptr<Dedisperser> checked =
        with_checks(make_device_dedisperser(device, plan, tables, 1), plan, tables, Checks::all, 1);
    DownsamplingChain chain(plan, tables, {plan, tables}, *checked, 1, {[](std::span<const Event>) {}, {}});
    chain.add(chunk);
    chain.finish();
}

} // namespace

std::unique_ptr<Dedisperser> with_checks(std::unique_ptr<Dedisperser> device, const DmPlan& plan,
                                         const DedispersionTables& tables, Checks checks, std::size_t threads) {
    return std::make_unique<Checked>(std::move(device), plan, tables, checks, threads);
}

void test_series_kernels(const Backend& backend) {
    if (fft::Device* const device = backend.device.get())
        as_known_answer_test([&] { search_made_up_spectra(*device); });
}

// The streams lie a few samples apart in one stretch of noise.
Chunk made_up_voltages(const DmPlan& plan, const Backend& backend, std::size_t frames, float gamma_shape) {
    constexpr std::size_t weight_bins = 16;
    constexpr std::size_t apart = 8;
    const Band& band = plan.band;
    const Coherent& coherent = *plan.coherent;
    Chunk chunk{0, frames * coherent.step, std::vector(band.channels.size(), Level{gamma_shape, 1, 1})};
    chunk.frames = frames;
    PackedVoltages& voltages = chunk.voltages;
    voltages.samples = chunk.samples - coherent.step + coherent.size;
    voltages.own_first = coherent.lead;
    const std::size_t bytes = band.format.bytes(voltages.samples * band.values_per_sample() + apart * band.streams());
    voltages.buffer = std::make_shared<SampleBuffer>(backend, bytes);
    fill_with_random_samples(band.format, voltages.buffer->to_fill());
    voltages.on_host = voltages.buffer->on_host();
    voltages.buffer->mark_filled(bytes);
    for (std::size_t stream = 0; stream < band.streams(); ++stream)
        voltages.streams.push_back({apart * stream, {}, std::vector<float>(weight_bins, 1)});

    std::vector<float> parts(2 * coherent.size);
    StreamReader reader(band);
    reader.open(voltages, 0, {0, coherent.size});
    reader.unpack(0, parts);
    const double power = std::inner_product(parts.begin(), parts.end(), parts.begin(), 0.0) *
                         to_double(coherent.size * band.polarizations);
    for (std::size_t i = 0; i < band.streams() * weight_bins; ++i)
        chunk.weights.push_back(static_cast<float>(std::sqrt((0.5 + to_double(i % 3) / 2) / power)));
    return chunk;
}

void test_filters(Dedisperser& checked, const DmPlan& plan, const Backend& backend) {
    constexpr float overstated_gamma_shape = 4; // which lowers the limits, so that boxcars of all widths cross
    as_known_answer_test([&] { checked.take(made_up_voltages(plan, backend, 1, overstated_gamma_shape)); });
}

} // namespace ozma::dispersed
