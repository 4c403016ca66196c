#include "pipeline/job/opening.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/core/run_control.hpp"
#include "pipeline/input/live/live_input.hpp"
#include "pipeline/run/packed_samples.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// A pipe's length is not known yet, so only what would be refused at every length is refused.
void check_at_any_length(RecordingInfo info, const Selection& selection, const Input::Check& check) {
    constexpr std::uint64_t shortest = 1 << 8;
    constexpr std::uint64_t longest = std::uint64_t{1} << 36;
    const double skipped = std::clamp(selection.time_s.value_or(Interval{}).low * info.sample_rate_hz, 0.0, 0x1p56);
    if (info.spectra)
        info.spectra->noise.emplace();
    info.captures.resize(1);
    for (std::uint64_t samples = shortest;; samples *= 4) {
        info.samples = static_cast<std::uint64_t>(skipped) + samples;
        try {
            return check(*recording_without_samples(info));
        } catch (const InputError&) {
            if (info.group_bytes(samples) >= longest)
                throw;
        }
    }
}

} // namespace

Input::Copy::Copy(std::string name, std::filesystem::path path, const Observer& observer)
    : name_(std::move(name)), path_(std::move(path)), observer_(observer), on_interrupt_([this] { keep(); }) {}

Input::Copy::~Copy() {
    if (std::uncaught_exceptions() > 0)
        keep();
    else
        std::remove(path_.c_str());
}

void Input::Copy::keep() const {
    if (std::error_code error; file_size(path_, error) > 0 && !error)
        observer_.warning(
            fmt::format("what came from {} is kept in {}; give that file as the input, with the same options", name_,
                        path_.string()));
    else
        std::remove(path_.c_str());
}

Input::Input(const JobSettings& job, const std::filesystem::path& folder, const Observer& observer,
             const Check& check) {
    if (const auto live = std::ranges::find_if(job.input.files, is_live_address); live != job.input.files.end())
        throw InputError(*live, "is a live source; use 'ozma watch'").about("input");
    const Selection& selection = job.search.selection;
    std::optional<CaughtCtrlC> ctrl_c;
    PipeSettings pipe{.enough_s = selection.time_s ? std::optional(selection.time_s->high) : std::nullopt,
                      .is_stopped = [] {
                          RunControl::check_in();
                          return CaughtCtrlC::has_come();
                      }};
    pipe.began = [&](const std::string& name, const std::filesystem::path& copy) {
        copies_.emplace_back(name, copy, observer);
        if (!ctrl_c && are_interrupts_handled())
            ctrl_c.emplace();
        observer.notice("reading " + name + " to its end first" +
                        (ctrl_c ? "; Ctrl-C ends it there, and a second Ctrl-C stops Ozma" : ""));
    };
    if (check)
        pipe.check = [&](const RecordingInfo& info) { check_at_any_length(info, selection, check); };
    if (std::ranges::any_of(job.input.files, is_pipe))
        check_devices(job.search.execution);

    InputSettings settings = job.input;
    settings.scratch_folder = folder;
    recording_ = open_recording(settings, pipe);
    // It was most likely meant in MHz.
    if (const double hz = job.input.center_frequency_hz.value_or(0);
        hz > 0 && hz < recording_->info.sample_rate_hz / (recording_->info.sample_format.complex ? 2 : 4))
        recording_->info.warnings.push_back(
            fmt::format("a centre frequency of {} puts part of the band below 0 Hz; a number without a unit is in Hz",
                        with_prefix(hz, "Hz", 9)));
}

void report_opening(const RecordingInfo& info, const Observer& observer) {
    std::ranges::for_each(info.corrections, observer.notice);
    std::ranges::for_each(info.notices, observer.notice);
    std::ranges::for_each(info.warnings, observer.warning);
}

} // namespace ozma
