#include "pipeline/output/exports/exports.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/input/pipe.hpp"
#include "pipeline/output/digits.hpp"
#include "pipeline/output/exported_files.hpp"
#include "pipeline/output/exports/candidate_lists.hpp"
#include "pipeline/output/exports/presto_inf.hpp"
#include "pipeline/pictures/context.hpp"
#include "pipeline/result/ranking.hpp"
#include "pipeline/result/runs.hpp"
#include "pipeline/search/module.hpp"
#include "pipeline/stages/dm_plan/band.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace ozma {
namespace {

constexpr std::size_t most_candidates_series = 8; // each reads the recording again

// Null if the job has none.
const SearchModule* dedispersing_search(const SearchSettings& settings) {
    for (const SearchModule* const module : modules_of(settings))
        if (module->dedisperse != nullptr)
            return module;
    return nullptr;
}

struct SeriesChoice {
    std::size_t run = 0;
    double dm = 0;
};

// A row needs no series of its own if that of a better one smears it by under a quarter of its width.
std::vector<SeriesChoice> series_of_best_rows(const SearchResult& result) {
    const std::vector<Candidate>& rows = result.candidates;
    std::vector<std::size_t> dispersed_rows = all_rows(rows);
    std::erase_if(dispersed_rows, [&](std::size_t row) { return !rows[row].dm || is_interference(rows[row]); });
    std::vector<SeriesChoice> chosen;
    for (const std::size_t row : leading_rows(rows, dispersed_rows, most_candidates_series)) {
        const SeriesChoice own{run_index_of(result.axes, rows[row]), *rounded(rows[row]).dm};
        const dispersed::Band band(result.axes, result.axes.runs()[own.run]);
        const auto serves = [&](const SeriesChoice& other) {
            return other.run == own.run &&
                   std::abs(other.dm - own.dm) * band.sweep * band.sample_s <= rows[row].width_s.value_or(0) / 4;
        };
        if (std::ranges::none_of(chosen, serves))
            chosen.push_back(own);
    }
    return chosen;
}

std::vector<SeriesChoice> series_at(std::span<const double> dms, const Axes& axes) {
    std::vector<SeriesChoice> chosen;
    for (std::size_t run = 0; run < axes.runs().size(); ++run)
        for (const double dm : dms)
            chosen.push_back({run, dm});
    return chosen;
}

class Exporter {
public:
    Exporter(SearchResult& result, const Recording* recording, const SearchSettings& settings,
             const std::filesystem::path& folder, const Observer& observer)
        : result_(result), info_(result.axes.recording()), recording_(recording), settings_(settings), folder_(folder),
          observer_(observer) {}

    void add_text(std::string_view name, std::string_view text) {
        DraftFile& draft = drafts.emplace_back(folder_ / name);
        draft.write(text);
        draft.finish();
        names().emplace_back(name);
    }

    void add_fetch_list() {
        if (info_.format != Format::fil && info_.format != Format::psrfits)
            return warn("there is no list for FETCH, which reads only SIGPROC filterbanks and PSRFITS; search the "
                        "filterbank that 'ozma spectra' makes");
        if (info_.inputs.empty() || std::ranges::any_of(info_.inputs, is_pipe))
            return warn("there is no list for FETCH, since that must name the recording's file");
        if (info_.format == Format::fil && info_.inputs.size() > 1)
            warn("FETCH reads only the first of several filterbanks; join them with 'ozma spectra'");
        add_text(fetch_list_name, fetch_list(result_, info_.inputs));
    }

    // The list counts samples and times from the recording's start, and holds all DMs.
    void add_description_of_single_pulses() {
        const std::string stem(single_pulses_stem);
        const SeriesLayout whole{1 / info_.sample_rate_hz,
                                 static_cast<std::uint64_t>(std::llround(info_.duration_s() * info_.sample_rate_hz))};
        for (const SearchModule* const module : modules_of(settings_))
            if (std::ranges::count(module->files, stem + ".singlepulse", &ExtraFile::name) > 0)
                return add_text(stem + ".inf", presto_description(result_.axes, {.stem = stem, .layout = whole}));
    }

    void add_series(std::span<const double> dms) {
        if (info_.spectra && info_.stored_channels() == 1)
            return observer_.notice("the input is a dedispersed series already, so no other is exported");
        if (recording_ == nullptr)
            return warn("there are no dedispersed series, since the recording cannot be read again");
        const std::vector<SeriesChoice> chosen =
            dms.empty() ? series_of_best_rows(result_) : series_at(dms, result_.axes);
        if (chosen.empty())
            observer_.notice("no candidate gives a DM for a dedispersed series; --export-dms names some");
        else
            observer_.notice(fmt::format("reading the recording again, for {} dedispersed series", chosen.size()));
        remove_dead_drafts(folder_, series_name_start);
        for (const SeriesChoice& choice : chosen) {
            const std::string stem =
                series_stem(choice.dm, result_.axes.runs().size() > 1 ? std::optional(choice.run) : std::nullopt);
            if (std::ranges::count(names(), stem + ".dat") == 0)
                add_one_series(stem, choice);
        }
    }

    std::deque<DraftFile> drafts;

private:
    void add_one_series(const std::string& stem, SeriesChoice choice) {
        DraftFile& draft = drafts.emplace_back(folder_ / (stem + ".dat"), DraftFile::DeadDrafts::are_gone);
        DescribedSeries series{stem, choice.run, choice.dm, result_.axes.runs()[choice.run].start_s, {}};
        try {
            series.layout = dedispersing_search(settings_)->dedisperse(
                {*recording_, settings_, result_.noise, observer_}, result_.axes,
                {choice.run, choice.dm, [&](std::span<const float> samples) { draft.write(std::as_bytes(samples)); }});
        } catch (const InputError& error) { // which must not cost the result
            drafts.pop_back();
            return warn(fmt::format("there is no {}.dat: {}", stem, error.what()));
        }
        draft.finish();
        names().push_back(stem + ".dat");
        add_text(stem + ".inf", presto_description(result_.axes, series));
    }

    std::vector<std::string>& names() { return result_.outcomes.edit<ExportedFiles>().names; }
    void warn(std::string_view text) { observer_.warning(result_.warnings.emplace_back(text)); }

    SearchResult& result_;
    const RecordingInfo& info_;
    const Recording* recording_;
    const SearchSettings& settings_;
    const std::filesystem::path& folder_;
    const Observer& observer_;
};

} // namespace

void check_exports(const ExportSettings& exports, const SearchSettings& settings, bool has_folder) {
    if (!exports.dms.empty() && !exports.has(Export::presto))
        throw InputError("--export-dms is for PRESTO's series; give --export presto too");
    if (exports.programs.empty())
        return;
    if (!has_folder)
        throw InputError("--export writes into the result folder; name one with --output");
    if (dedispersing_search(settings) != nullptr)
        return;
    std::string names;
    for (const SearchModule& module : search_modules())
        if (module.dedisperse != nullptr)
            names.append(names.empty() ? "" : " or ").append(module.name);
    throw InputError("--export is for dispersed signals; give --search " + names);
}

std::deque<DraftFile> draft_exports(const ExportSettings& exports, SearchResult& result, const Recording* recording,
                                    const SearchSettings& settings, const std::filesystem::path& folder,
                                    const Observer& observer) {
    if (exports.programs.empty())
        return {};
    const Timed timed("exporting");
    create_directories(folder);
    Exporter exporter(result, recording, settings, folder, observer);
    if (exports.has(Export::pulsarx))
        exporter.add_text(pulsarx_list_name, pulsarx_list(result));
    if (exports.has(Export::fetch))
        exporter.add_fetch_list();
    if (exports.has(Export::presto)) {
        exporter.add_description_of_single_pulses();
        exporter.add_series(exports.dms);
    }
    return std::move(exporter.drafts);
}

} // namespace ozma
