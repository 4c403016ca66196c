#pragma once

#include "pipeline/search/pass.hpp"

namespace ozma {

/// A job's searches of one recording, with their grids and thresholds. The whole job, its parts and their merging all
/// go by the same plan.
class SearchPlan {
public:
    /// Keeps a reference to the recording. Throws InputError if the settings do not fit it.
    SearchPlan(const Recording& recording, SearchSettings settings, const Observer& observer = {});
    SearchPlan(const SearchPlan&) = delete;
    SearchPlan& operator=(const SearchPlan&) = delete;
    ~SearchPlan();

    [[nodiscard]] const Axes& axes() const { return axes_; }
    [[nodiscard]] const std::optional<StoredNoise>& noise() const { return noise_; }
    void announce(const Observer& observer) const;
    /// Such as "time" or "channel".
    [[nodiscard]] std::string cut_by(std::size_t parts) const;
    [[nodiscard]] Extents extents_of(Part part) const;

    /// Throws InputError if any of the searches would lack memory or temporary space. The message has the largest need.
    void check_resources(const Backend& backend, const ExecutionOptions& execution, Part part = {}) const;

    /// Does a part's work, on `backend` or else the machine's device. Threads may call it at once.
    ///
    /// If an OpenCL device fails or disagrees with FFTW, what it did is done again on FFTW, with a warning. Under
    /// `machine.verify` the DeviceError is thrown instead.
    [[nodiscard]] JobFindings scan(Part part, const ExecutionOptions& execution, const CheckpointSettings& checkpoints,
                                   const Observer& observer, std::unique_ptr<Backend> backend = nullptr) const;

    [[nodiscard]] JobFindings no_findings() const;
    /// Parts must come in order. Throws InputError if the part's findings do not fit this plan.
    void merge(JobFindings& all, const JobFindings& own, Part part) const;
    /// Whether merged findings hold leads that only the samples can settle; and what does that.
    [[nodiscard]] bool has_leads(const JobFindings& findings) const;
    void follow_leads(JobFindings& findings, const ExecutionOptions& execution, const Observer& observer) const;

    /// It keeps to the machine's threads and memory. The observer hears the warnings that it has not had from scan().
    [[nodiscard]] SearchResult conclude(JobFindings findings, const ExecutionOptions& execution,
                                        const Observer& observer = {}) const;

private:
    /// Those before it are dwarfed.
    [[nodiscard]] std::size_t first_main_pass() const;
    [[nodiscard]] bool runs_on_device(std::size_t pass) const;
    [[nodiscard]] ExecutionOptions machine_for(std::size_t pass, const ExecutionOptions& execution) const;
    [[nodiscard]] std::unique_ptr<Backend> host_backend() const;
    /// Whether --verify checks every pass.
    [[nodiscard]] bool can_verify(const Backend& backend) const;
    void forecast_time(const Backend& backend, const Work& work, Forecast& forecast) const;
    void scan_passes(const std::shared_ptr<Backend>& backend, const Work& work) const;

    const Recording& recording_;
    SearchSettings settings_; // with the false alarms of one search
    Axes axes_;
    std::optional<StoredNoise> noise_;
    std::optional<SurveyPlan> survey_;
    std::vector<std::unique_ptr<Pass>> passes_; // the first surveys
};

} // namespace ozma
