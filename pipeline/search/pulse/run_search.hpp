#pragma once

#include "pipeline/search/pass.hpp"
#include "pipeline/search/pulse/clusters.hpp"
#include "pipeline/search/pulse/resources.hpp"
#include "pipeline/stages/condition/run_input.hpp"
#include "pipeline/stages/fold/folding.hpp"

namespace ozma::pulse {

/// Takes a share of one run through a dedisperser. It can save a checkpoint after each chunk, and each trial's folds.
class RunSearch {
public:
    /// All must outlive it.
    struct Parts {
        const dispersed::RunInput& source;
        const dispersed::DedispersionTables& tables;
        dispersed::WorkRange share;
        const SurveyPlan& survey_plan;
        const Resources& resources;
        fft::Device* device;
        bool tests_filters; ///< of the device, before it starts
    };

    /// The survey's tiles that go with each chunk. The readers scan them.
    struct Tiles {
        Survey& survey;
        Backend& backend;
        std::function<IndexRange(std::size_t chunk)> of;
    };

    /// Goes on from the work's checkpoint, if that has not been read to its end.
    RunSearch(const Parts& parts, Work& work);

    /// Each tells `progress` the share that is done.
    void dedisperse(const std::optional<Tiles>& tiles, const std::function<void(double)>& progress);
    [[nodiscard]] std::vector<dispersed::FoldCrossing> fold(const std::function<void(double)>& progress);

    [[nodiscard]] Clusters& clusters() { return clusters_; }
    /// Empty unless the share has trials to fold.
    [[nodiscard]] std::optional<dispersed::Folding>& folding() { return folding_; }

private:
    void transfer(Archive& archive);
    void save_if_due();

    Parts parts_;
    Work& work_;
    Clusters clusters_;
    std::optional<dispersed::Folding> folding_;
    std::unique_ptr<dispersed::Dedisperser> stage_; // this and the cascade go once their work is done
    std::optional<dispersed::DownsamplingChain> chain_;
};

} // namespace ozma::pulse
