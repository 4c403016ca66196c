#include "pipeline/search/pulse/run_search.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/pulse/checks.hpp"
#include "pipeline/search/pulse/known_answers.hpp"

namespace ozma::pulse {
namespace {

std::unique_ptr<Dedisperser> make_back_end(const RunSearch::Parts& parts, const Machine& machine) {
    const Plan& plan = parts.source.plan;
    if (parts.device == nullptr)
        return make_host_dedisperser(plan, parts.forest, parts.resources.cores);
    std::unique_ptr<Dedisperser> back_end =
        with_checks(make_device_dedisperser(*parts.device, plan, parts.forest), plan, parts.forest,
                    machine.verify ? Checks::all : Checks::sampled, parts.resources.cores);
    if (plan.coherent && parts.tests_filters)
        test_filters(*back_end, plan);
    return back_end;
}

} // namespace

RunSearch::RunSearch(const Parts& parts, Work& work)
    : parts_(parts), work_(work), clusters_(parts.source.plan, parts.survey_plan.settings.max_candidates),
      back_end_(make_back_end(parts, work.machine)) {
    const Plan& plan = parts.source.plan;
    if (parts.share.fold_trials.size() > 0)
        folding_.emplace(plan, parts.share.fold_trials, scratch_folder(work.machine.scratch_folder),
                         parts.resources.folding_threads);
    cascade_.emplace(plan, parts.forest, parts.share, *back_end_, parts.resources.cores,
                     Cascade::Sinks{[this](std::span<const Event> events) { clusters_.add(events); },
                                    [this](const SeriesPiece& piece) { folding_->add(piece); },
                                    &work.findings.pulse.digest});
    work.checkpoint.read_rest([&](Archive& archive) { transfer(archive); });
}

void RunSearch::transfer(Archive& archive) {
    bool dedispersing = cascade_.has_value();
    archive(dedispersing, clusters_);
    if (dedispersing)
        archive(*cascade_);
    else
        cascade_.reset();
    if (folding_)
        archive(*folding_);
}

void RunSearch::save_if_due() {
    if (work_.checkpoint.is_due())
        work_.save([&](Archive& archive) { transfer(archive); });
}

void RunSearch::dedisperse(const std::optional<Tiles>& tiles, const std::function<void(double)>& progress) {
    if (!cascade_)
        return;
    using Scans = std::vector<std::vector<LaneScan>>;
    const Source& source = parts_.source;
    const Share& share = parts_.share;
    const SurveyPlan& survey = parts_.survey_plan;
    const std::size_t first = cascade_->next_chunk();
    const auto tiles_of = [&](std::size_t index) {
        return tiles && share.owns(index) ? tiles->of(index) : IndexRange{};
    };
    // Readers run no further ahead than this, but for the one that is being taken.
    std::vector<Chunk> chunks(parts_.resources.readers.lookahead + 1);
    const auto make_reader = [&] {
        return [&, engine = std::unique_ptr<Engine>(), workspace = Workspace()](std::uint64_t task) mutable {
            const std::size_t index = first + task;
            Chunk& chunk = chunks[index % chunks.size()];
            if (survey.noise)
                read_spectra(source, *survey.noise, index, workspace, chunk);
            else
                read_voltages(source, index, workspace, chunk);
            chunk.is_overlap = !share.owns(index);
            Scans scans;
            for (IndexRange left = tiles_of(index); left.size() > 0; ++left.first) {
                if (!engine)
                    engine = tiles->backend.make_engine(survey.spec);
                scans.push_back(survey.scan_tile(tiles->survey, *engine, source.recording, left.first));
            }
            return scans;
        };
    };
    Findings& findings = work_.findings.pulse;
    run_in_order(share.read.end - first, parts_.resources.readers, make_reader, [&](const Scans& scans) {
        const std::size_t index = cascade_->next_chunk();
        for (std::size_t i = 0; i < scans.size(); ++i)
            tiles->survey.add(tiles_of(index).first + i, scans[i]);
        const Chunk& chunk = chunks[index % chunks.size()];
        cascade_->add(chunk);
        const double samples = chunk.is_overlap ? 0 : real(chunk.ticks * source.plan.band.tick_samples());
        findings.any_noise = findings.any_noise || std::ranges::max(chunk.levels, {}, &Level::shape).shape > 0;
        findings.masked_samples += chunk.masked_share * samples;
        findings.samples += samples;
        if (const double tick_s = source.plan.band.tick_s; !chunk.is_overlap)
            findings.masks.add(chunk.masks, source.run.start_s + real(chunk.first_tick) * tick_s, tick_s, source.axes);
        progress(real(index + 1 - share.read.first) / real(share.read.size()));
        save_if_due();
    });
    cascade_->finish();
    cascade_.reset();
    back_end_.reset();
}

std::vector<Crossing> RunSearch::fold(const std::function<void(double)>& progress) {
    if (!folding_)
        return {};
    return folding_->scan([&](double share) {
        progress(share);
        save_if_due();
    });
}

} // namespace ozma::pulse
