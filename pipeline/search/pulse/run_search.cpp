#include "pipeline/search/pulse/run_search.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/dedisperse/checks.hpp"
#include "pipeline/stages/dedisperse/known_answers.hpp"

namespace ozma::pulse {
namespace {

std::unique_ptr<dispersed::Dedisperser> make_stage(const RunSearch::Parts& parts, const ExecutionOptions& execution) {
    const dispersed::DmPlan& plan = parts.source.plan;
    if (parts.device == nullptr)
        return make_host_dedisperser(plan, parts.tables, parts.resources.cores);
    std::unique_ptr<dispersed::Dedisperser> stage =
        with_checks(make_device_dedisperser(*parts.device, plan, parts.tables), plan, parts.tables,
                    execution.verify ? Checks::all : Checks::sampled, parts.resources.cores);
    if (plan.coherent && parts.tests_filters)
        test_filters(*stage, plan);
    return stage;
}

} // namespace

RunSearch::RunSearch(const Parts& parts, Work& work)
    : parts_(parts), work_(work), clusters_(parts.source.plan, parts.survey_plan.settings.max_candidates),
      stage_(make_stage(parts, work.execution)) {
    const dispersed::DmPlan& plan = parts.source.plan;
    if (parts.share.fold_trials.size() > 0)
        folding_.emplace(plan, parts.share.fold_trials, scratch_folder(work.execution.scratch_folder),
                         parts.resources.folding_threads);
    chain_.emplace(
        plan, parts.tables, parts.share, *stage_, parts.resources.cores,
        dispersed::DownsamplingChain::Sinks{[this](std::span<const dispersed::Event> events) { clusters_.add(events); },
                                            [this](const dispersed::SeriesPiece& piece) { folding_->add(piece); },
                                            &work.findings.pulse.digest});
    work.checkpoint.read_rest([&](Archive& archive) { transfer(archive); });
}

void RunSearch::transfer(Archive& archive) {
    bool dedispersing = chain_.has_value();
    archive(dedispersing, clusters_);
    if (dedispersing)
        archive(*chain_);
    else
        chain_.reset();
    if (folding_)
        archive(*folding_);
}

void RunSearch::save_if_due() {
    if (work_.checkpoint.is_due())
        work_.save([&](Archive& archive) { transfer(archive); });
}

void RunSearch::dedisperse(const std::optional<Tiles>& tiles, const std::function<void(double)>& progress) {
    if (!chain_)
        return;
    using Scans = std::vector<std::vector<LaneScan>>;
    const dispersed::RunInput& source = parts_.source;
    const dispersed::WorkRange& share = parts_.share;
    const SurveyPlan& survey = parts_.survey_plan;
    const std::size_t first = chain_->next_chunk();
    const auto tiles_of = [&](std::size_t index) {
        return tiles && share.owns(index) ? tiles->of(index) : IndexRange{};
    };
    // Readers run no further ahead than this, but for the one that is being taken.
    std::vector<dispersed::Chunk> chunks(parts_.resources.readers.lookahead + 1);
    const auto make_reader = [&] {
        return [&, engine = std::unique_ptr<SpectraStage>(),
                workspace = dispersed::Workspace()](std::uint64_t task) mutable {
            const std::size_t index = first + task;
            dispersed::Chunk& chunk = chunks[index % chunks.size()];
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
    PulseFindings& findings = work_.findings.pulse;
    run_in_order(share.read.end - first, parts_.resources.readers, make_reader, [&](const Scans& scans) {
        const std::size_t index = chain_->next_chunk();
        for (std::size_t i = 0; i < scans.size(); ++i)
            tiles->survey.add(tiles_of(index).first + i, scans[i]);
        const dispersed::Chunk& chunk = chunks[index % chunks.size()];
        chain_->add(chunk);
        const double samples = chunk.is_overlap ? 0 : to_double(chunk.samples * source.plan.band.values_per_sample());
        findings.any_noise =
            findings.any_noise || std::ranges::max(chunk.levels, {}, &dispersed::Level::gamma_shape).gamma_shape > 0;
        findings.masked_samples += chunk.masked_fraction * samples;
        findings.samples += samples;
        if (const double sample_s = source.plan.band.sample_s; !chunk.is_overlap)
            findings.masks.add(chunk.masks, source.run.start_s + to_double(chunk.first_sample) * sample_s, sample_s,
                               source.axes);
        progress(to_double(index + 1 - share.read.first) / to_double(share.read.size()));
        save_if_due();
    });
    chain_->finish();
    chain_.reset();
    stage_.reset();
}

std::vector<dispersed::FoldCrossing> RunSearch::fold(const std::function<void(double)>& progress) {
    if (!folding_)
        return {};
    return folding_->scan([&](double share) {
        progress(share);
        save_if_due();
    });
}

} // namespace ozma::pulse
