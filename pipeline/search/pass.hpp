#pragma once

#include "pipeline/compute/forecast.hpp"
#include "pipeline/search/findings.hpp"
#include "pipeline/search/survey_plan.hpp"
#include "pipeline/storage/checkpoints.hpp"

#include <utility>

namespace ozma {

/// What a pass works with, and adds to.
struct Work {
    const ExecutionOptions& execution;
    Observer observer;
    Part part;
    JobFindings& findings;
    Checkpoint& checkpoint;
    std::chrono::steady_clock::time_point counted_to{};

    /// For when the device is ready: what came before does not count as the search's time.
    void start_clock() {
        counted_to = std::chrono::steady_clock::now();
        observer.progress(0);
    }
    void count_time() {
        const auto now = std::chrono::steady_clock::now();
        findings.elapsed_s += std::chrono::duration<double>(now - std::exchange(counted_to, now)).count();
    }
    /// `rest` is what the pass needs besides the findings to go on from here.
    void save(const Checkpoint::Transfer& rest = [](Archive&) {}) {
        count_time();
        checkpoint.save([&](Archive& archive) {
            archive(findings);
            rest(archive);
        });
    }
};

/// One way through a recording, with everything planned that does not depend on the machine. Threads may share it.
class Pass {
public:
    struct Traits {
        bool uses_device = true;
        bool verified_on_device = true; ///< --verify has FFTW repeat all that it does there
        bool verified_on_cpu = false;   ///< likewise in double precision, on FFTW
        bool dwarfs_others = false;     ///< beside it, the other passes are soonest done by FFTW on one core
        std::string_view way_to_less_time = "search less, with --time-range or --channels";
    };

    Pass() = default;
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    virtual ~Pass() = default;

    [[nodiscard]] virtual Traits traits() const = 0;
    /// Lines for the user about its plan.
    [[nodiscard]] virtual std::vector<std::string> notices() const { return {}; }
    [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
    /// What a job of so many parts is cut by, such as "time".
    [[nodiscard]] virtual std::string cut_by(std::size_t parts) const = 0;
    /// What a checkpoint must have in common with it besides the job: what it took from the machine, and its method.
    [[nodiscard]] virtual std::string identity() const { return {}; }
    /// Throws InputError if scan() would lack memory or temporary space.
    virtual void check_resources(const Backend& backend, const ExecutionOptions& execution, Part part) const = 0;
    /// The steps of forecast.hpp that the whole job leaves to the host, if that can far outweigh reading the recording.
    [[nodiscard]] virtual double host_steps(bool /*has_gpu*/) const { return 0; }
    /// Adds the samples that a part reads.
    virtual void add_extents(Part part, Extents& extents) const = 0;

    /// Readies its part of empty findings.
    virtual void prepare(JobFindings& /*findings*/) const {}
    /// Does what the findings lack of the part's work.
    virtual void scan(std::shared_ptr<Backend> backend, Work& work) const = 0;
    /// Parts come in order. Throws InputError if the part's findings do not fit the plan.
    virtual void merge(JobFindings& /*all*/, const JobFindings& /*own*/, Part /*part*/) const {}
    /// Whether the findings of all parts hold leads that only the samples can settle; and what does that. If that
    /// throws, the leads are still there.
    [[nodiscard]] virtual bool has_leads(const JobFindings& /*findings*/) const { return false; }
    virtual void follow_leads(const std::shared_ptr<Backend>& /*backend*/, Work& /*work*/) const {}
    /// Adds its own to the survey's result. It uses the findings up.
    virtual void conclude(JobFindings& /*findings*/, SearchResult& /*result*/) const {}
};

inline void announce(const Pass& pass, const Observer& observer) {
    std::ranges::for_each(pass.notices(), observer.notice);
    std::ranges::for_each(pass.warnings(), observer.warning);
}

/// Only surveys: the whole of a peaks search. It keeps references to its arguments, as all passes do.
std::unique_ptr<Pass> make_survey_pass(const Recording& recording, const SurveyPlan& survey);

} // namespace ozma
