// What a command does about a result that is in its folder already.
#pragma once

#include "config/job.hpp"
#include "pipeline/output/result_folder.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// What a result is made from.
struct Origin {
    JobSettings job; ///< resolved
    std::uint32_t input_id = 0;
    std::optional<UtcTime> input_changed{};
    std::optional<UnitLabel> unit{};

    void note_in(SearchResult& result) const {
        result.input_id = input_id;
        result.input_changed = input_changed;
    }
};

/// Whether the folder has a file such as result.sah that came from another recording. Throws InputError unless `asked`
/// may replace every such file, whatever it came from.
bool has_files_of_other_input(const ResultFolder& folder, const JobSettings& asked, const RecordingInfo& info);

/// Whether the folder holds the whole result from this origin, and `asked` is to resume. Otherwise it throws InputError
/// unless the folder can take a new result. With no origin, nothing there counts as this job's.
bool is_done(const ResultFolder& folder, const JobSettings& asked, const std::optional<Origin>& origin);

} // namespace ozma
