#include "pipeline/output/sigmf_annotations.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/sigmf/layout.hpp"
#include "pipeline/output/columns.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <map>

namespace ozma {
namespace {

using Json = nlohmann::json;

// A steady line gets one annotation for each visit to its tuning. Once there are this many annotations in all, a line
// gets one for its first visit only.
constexpr std::size_t plenty_of_annotations = 200000;

Json& list_in(Json& object, const char* key) {
    if (!object[key].is_array())
        object[key] = Json::array();
    return object[key];
}

// The samples that each tuning was searched in.
std::map<double, std::vector<IndexRange>> visits_of(const Axes& axes) {
    std::map<double, std::vector<IndexRange>> visits;
    std::optional<double> before;
    for (const Axes::Run& run : axes.runs()) {
        std::vector<IndexRange>& list = visits[run.retune_hz];
        if (run.spectra > 0 && before != run.retune_hz)
            list.push_back({run.first_sample, 0});
        if (run.spectra > 0)
            list.back().end = run.first_sample + run.spectra * axes.fft_size();
        before = run.spectra > 0 || before == run.retune_hz ? std::optional(run.retune_hz) : std::nullopt;
    }
    return visits;
}

// The edges are in the metadata's own terms, whatever the user overrode, so that viewers draw them on the signal.
Json annotation(const SearchResult& result, const Candidate& candidate, IndexRange samples) {
    const Axes& axes = result.axes;
    const SigmfOrigin& origin = *axes.recording().sigmf;
    const double direction = axes.bin_step_hz(candidate.subband) < 0 ? -1 : 1;
    const bool track = candidate.kind == Kind::drift;
    const double bin_hz = track ? result.track_bin_hz.value() : std::abs(axes.bin_step_hz());
    const double baseband_hz =
        track ? direction * (candidate.frequency_hz - axes.frequency_hz(candidate.subband, axes.zero_bin().value()))
              : (to_double(candidate.bin) - to_double(axes.zero_bin().value())) * bin_hz;
    const double hz = origin.frequency_hz.value_or(0) + axes.lane_of(candidate.subband).retune_hz + baseband_hz;
    double moved_hz = track ? direction * *candidate.drift_hz_per_s * *candidate.width_s : 0;
    if (candidate.dm) // from one edge of the band to the other
        moved_hz = -direction * to_double(axes.bins() - 1) * bin_hz;
    const std::string kind = name_of(kind_names, candidate.kind);
    Json object{{"core:sample_start", origin.first_index + samples.first},
                {"core:sample_count", samples.end - samples.first},
                {"core:freq_lower_edge", hz + std::min(moved_hz, 0.0) - bin_hz / 2},
                {"core:freq_upper_edge", hz + std::max(moved_hz, 0.0) + bin_hz / 2},
                {"core:label", kind},
                {"core:comment",
                 fmt::format("{} of {:.1f} sigma, {:.4g} times the noise", kind, candidate.sigma, candidate.power)},
                {"core:generator", "Ozma " OZMA_VERSION}};
    const TableContext context = table_context(result);
    for (const Column& column : candidate_columns()) {
        const std::string key = "ozma:" + std::string(column.name);
        if (const auto* text = std::get_if<Column::Text>(&column.value))
            object[key] = (*text)(candidate, context);
        else if (const auto* count = std::get_if<Column::Count>(&column.value))
            object[key] = (*count)(candidate);
        else if (const std::optional<double> measure = std::get<Column::Measure>(column.value)(candidate, context))
            object[key] = *measure;
    }
    return object;
}

double sample_start_of(const Json& annotation) {
    const auto start = annotation.find("core:sample_start");
    return start != annotation.end() && start->is_number() ? start->get<double>() : 0;
}

} // namespace

std::string annotated_sigmf(const SearchResult& result, bool beside_data) {
    const Axes& axes = result.axes;
    Json root = Json::parse(axes.recording().sigmf->metadata, nullptr, true, true);
    Json& global = root["global"];
    if (!beside_data) {
        global.erase("core:dataset");
        global["core:metadata_only"] = true;
    }
    Json& extensions = list_in(global, "core:extensions");
    if (const Json ours{{"name", "ozma"}, {"version", sigmf_extension_version}, {"optional", true}};
        std::count(extensions.begin(), extensions.end(), ours) == 0)
        extensions.push_back(ours);
    list_in(root, "captures");

    auto& annotations = list_in(root, "annotations").get_ref<Json::array_t&>();
    const std::map<double, std::vector<IndexRange>> visits = visits_of(axes);
    for (const Candidate& candidate : result.candidates) {
        const IndexRange own{candidate.first_sample, candidate.end_sample};
        std::span<const IndexRange> places(&own, 1);
        if (candidate.kind == Kind::line)
            places = visits.at(axes.lane_of(candidate.subband).retune_hz);
        for (const IndexRange& samples : annotations.size() < plenty_of_annotations ? places : places.first(1))
            annotations.push_back(annotation(result, candidate, samples));
    }
    std::ranges::stable_sort(annotations, {}, sample_start_of);
    return root.dump(2) + "\n";
}

} // namespace ozma
