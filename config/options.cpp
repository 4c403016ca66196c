#include "config/options.hpp"

#include "config/option_values.hpp"

namespace ozma {

std::string JobOption::key() const {
    std::string key(syntax.name);
    std::ranges::replace(key, '-', '_');
    return key;
}

std::span<const JobOption> job_options() {
    static const std::vector<JobOption> options = [] {
        std::vector<JobOption> all = input_options();
        for (const std::vector<JobOption>& part :
             {selection_options(), search_options(), drift_options(), pulse_options(), running_options()})
            all.insert(all.end(), part.begin(), part.end());
        return all;
    }();
    return options;
}

} // namespace ozma
