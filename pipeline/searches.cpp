// The one place that names every search. Checkpoints know a job by its options in this order, so add at the end.
#include "pipeline/search/drift/drift_search.hpp"
#include "pipeline/search/peaks/peaks_search.hpp"
#include "pipeline/search/pulse/pulsar_search.hpp"
#include "pipeline/search/pulse/pulse_search.hpp"
#include "pipeline/setiathome/multibeam_search.hpp"

namespace ozma {

std::span<const SearchModule> search_modules() {
    static const std::vector<SearchModule> table{
        peaks::search_module(), drift::search_module(),     pulse::search_module(),
        pulse::pulsar_module(), multibeam::search_module(),
    };
    return table;
}

} // namespace ozma
