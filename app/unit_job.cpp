#include "app/unit_job.hpp"

#include "pipeline/input/formats.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/run/packed_samples.hpp"

namespace ozma {

std::unique_ptr<Recording> open_recording_of(const UnitFile& unit, const JobSettings& job) {
    if (std::ranges::any_of(job.input.files, is_pipe))
        throw InputError("a job that reads a pipe has no units");
    std::unique_ptr<Recording> recording = open_recording(job.input);
    if (fingerprint(recording->info) != unit.input_id)
        throw InputError(recording->info.name, "has changed since the job was split; split it again");
    return recording;
}

UnitJob::UnitJob(const UnitResult& result, const std::filesystem::path& name) {
    UnitResult::Head head = with_file_context(name, [&] { return result.head(); });
    unit = UnitFile::parse(head.unit_yaml, name);
    with_file_context(name, [&] { require_valid(unit.label == result.label); });
    head.info.name = name;
    recording = recording_without_samples(std::move(head.info));
    plan = std::make_unique<SearchPlan>(*recording, unit.job.search);
}

} // namespace ozma
