#include "pipeline/core/number.hpp"
#include "pipeline/search/pass.hpp"
#include "pipeline/stream/tile_order.hpp"

namespace ozma {
namespace {

class SurveyPass final : public Pass {
public:
    // A part takes as few lanes as it can, since their sums are most of its findings.
    SurveyPass(const Recording& recording, const SurveyPlan& plan)
        : recording_(recording), plan_(plan),
          order_(plan.tiling, [](const Tile& tile) { return TileOrder::Key(tile.lanes.first, 0); }) {}

    // Stored spectra need no FFT, and voltages' can be repeated in double precision.
    [[nodiscard]] Traits traits() const override {
        return {.uses_device = !plan_.noise, .verified_on_cpu = !plan_.noise};
    }

    void check_resources(const Backend& backend, const ExecutionOptions& execution, Part /*part*/) const override {
        fit_in_memory(plan_.memory_needs(), backend, execution, {});
    }

    [[nodiscard]] std::string cut_by(std::size_t parts) const override {
        const std::size_t groups = fft::divide_up(plan_.axes.lanes().size(), plan_.tiling.shape().lanes);
        return groups == 1 ? "time" : (groups % parts == 0 ? "channel" : "channel and time");
    }

    void add_extents(Part part, Extents& extents) const override {
        for (const std::uint64_t index : order_.tiles_of(part))
            plan_.add_extent(index, extents);
    }

    void scan(std::shared_ptr<Backend> backend, Work& work) const override {
        const Parallelism parallelism = fit_in_memory(plan_.memory_needs(), *backend, work.execution, work.observer);
        const std::unique_ptr<Survey> survey = plan_.make(work.findings.survey, work.part);
        if (!plan_.noise)
            backend = distrusted(std::move(backend), {&plan_.spec, 1}, work.execution);

        std::vector<std::uint64_t> tiles = order_.tiles_of(work.part);
        const double all = to_double(tiles.size());
        std::erase_if(tiles, [&](std::uint64_t index) { return survey->has(index); });
        std::size_t done = 0;
        work.start_clock();
        run_in_order(
            tiles.size(), parallelism,
            [&] {
                return [&, engine = backend->make_engine(plan_.spec)](std::uint64_t task) {
                    return plan_.scan_tile(*survey, *engine, recording_, tiles[task]);
                };
            },
            [&](const std::vector<LaneScan>& scans) {
                survey->add(tiles[done++], scans);
                work.observer.progress(1 - to_double(tiles.size() - done) / all);
                if (work.checkpoint.is_due())
                    work.save();
            });
    }

private:
    const Recording& recording_;
    const SurveyPlan& plan_;
    TileOrder order_;
};

} // namespace

std::unique_ptr<Pass> make_survey_pass(const Recording& recording, const SurveyPlan& survey) {
    return std::make_unique<SurveyPass>(recording, survey);
}

} // namespace ozma
