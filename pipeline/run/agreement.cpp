#include "pipeline/run/agreement.hpp"

#include "pipeline/core/number.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

namespace ozma {
namespace {

constexpr double power_tolerance = 1e-3;
// Where noise is not white, a search raises its thresholds by a little more than it lowers the sigmas.
constexpr double threshold_reach = 1.1;
constexpr std::size_t matches_per_strong_tie = 100;
constexpr std::size_t most_differences = 20;

bool is_near(double a, double b, double absolute, double relative = 0) {
    return std::abs(a - b) <= absolute + relative * std::max(std::abs(a), std::abs(b));
}

bool is_near(const std::optional<double>& a, const std::optional<double>& b, double absolute, double relative = 0) {
    return a && b ? is_near(*a, *b, absolute, relative) : a == b;
}

// A spike's noise is what is left of a sum of floats once the spike is taken out.
double tolerance_of(const Candidate& candidate) {
    return std::min(power_tolerance + std::abs(candidate.power) * (candidate.kind == Kind::spike ? 2e-8 : 1e-12), 0.5);
}

std::string description(const Candidate& candidate) {
    return fmt::format("{} of power {:.6g} and {:.2f} sigma at {:.6f} s, {:.2f} Hz{}",
                       name_of(kind_names, candidate.kind), candidate.power, candidate.sigma, candidate.time_s,
                       candidate.frequency_hz, candidate.dm ? fmt::format(", DM {:.3f}", *candidate.dm) : "");
}

class Matcher {
public:
    Matcher(const std::array<const Comparable*, 2>& results, const std::array<std::string, 2>& names,
            Agreement& agreement)
        : results_(results), names_(names), agreement_(agreement),
          bin_hz_(results[0]->bin_steps_hz.empty() ? 0 : std::abs(results[0]->bin_steps_hz.front())) {}

    // Returns the lines for those that are left without a match or an excuse.
    std::vector<std::string> match(std::span<const Candidate> a, std::span<const Candidate> b) {
        std::multimap<double, const Candidate*> waiting;
        for (const Candidate& candidate : b)
            waiting.emplace(candidate.sigma, &candidate);
        std::vector<std::string> lines;
        std::vector<const Candidate*> alone;
        const std::size_t most_alone = most_differences + a.size() / 10; // beyond that, nothing can save them
        for (const Candidate& candidate : a)
            if (alone.size() > most_alone || !take(waiting, candidate, &Matcher::is_same))
                alone.push_back(&candidate);
            else
                ++agreement_.matched;
        std::size_t strong_ties = 0;
        for (const Candidate* const candidate : alone)
            if ((alone.size() <= most_alone &&
                 (is_marginal(*candidate, 2) || strong_ties++ < agreement_.matched / matches_per_strong_tie) &&
                 take(waiting, *candidate, &Matcher::is_tie)) ||
                is_marginal(*candidate))
                ++agreement_.close_calls;
            else
                lines.push_back("only in " + names_[0] + ": " + description(*candidate));
        for (const auto& [sigma, candidate] : waiting)
            if (is_marginal(*candidate) && std::ranges::none_of(alone, [this, other = candidate](const Candidate* own) {
                    return is_within(*own, *other, 0.1);
                }))
                ++agreement_.close_calls;
            else
                lines.push_back("only in " + names_[1] + ": " + description(*candidate));
        return lines;
    }

private:
    using Test = bool (Matcher::*)(const Candidate&, const Candidate&) const;

    // From the nearest in sigma outwards.
    bool take(std::multimap<double, const Candidate*>& waiting, const Candidate& candidate, Test test) {
        const auto fits = [&](const auto& entry) {
            return is_near(entry->first, candidate.sigma, 0.01, tolerance_of(candidate));
        };
        auto above = waiting.lower_bound(candidate.sigma);
        auto below = std::make_reverse_iterator(above);
        for (bool up = true;; up = !up) {
            const bool has_above = above != waiting.end() && fits(above);
            const bool has_below = below != waiting.rend() && fits(below);
            if (!has_above && !has_below)
                return false;
            const auto entry = has_above && (up || !has_below) ? above++ : (++below).base();
            if (const Candidate& other = *entry->second; (this->*test)(candidate, other)) {
                if (test == &Matcher::is_same && candidate.power != 0)
                    agreement_.worst_power =
                        std::max(agreement_.worst_power, std::abs(other.power / candidate.power - 1));
                waiting.erase(entry);
                return true;
            }
        }
    }

    // By so many bins and widths.
    [[nodiscard]] bool is_within(const Candidate& a, const Candidate& b, double cells) const {
        const double hz = cells * (a.kind == Kind::drift ? results_[0]->track_bin_hz : bin_hz_);
        const double width_s = std::max(a.width_s.value_or(0), b.width_s.value_or(0));
        const bool same_trial = cells < 1;
        return a.kind == b.kind && a.channel == b.channel && is_near(a.frequency_hz, b.frequency_hz, hz, 1e-14) &&
               is_near(a.time_s, b.time_s, a.kind == Kind::drift ? 0 : cells * width_s, 1e-11) &&
               is_near(a.drift_hz_per_s, b.drift_hz_per_s, a.kind == Kind::drift ? hz / width_s : 0, 1e-8) &&
               (same_trial ? is_near(a.dm, b.dm, 1e-3, 1e-3) && is_near(a.period_s, b.period_s, 0, 1e-7)
                           : is_same_sweep(a, b, cells * width_s)) &&
               is_near(a.width_s, b.width_s, 0, same_trial ? 1e-6 : 0.6);
    }

    // A pulse's DM and period are fitted between the trials. Near the threshold, rounding can move the fit until the
    // sweeps differ by `most_s`; beyond it, that shrinks as the S/N grows.
    [[nodiscard]] bool is_same_sweep(const Candidate& a, const Candidate& b, double most_s) const {
        constexpr double loosest_sigma = 10;
        const double slack = loosest_sigma / std::max(a.sigma, loosest_sigma);
        const double sweep_s = std::max(results_[0]->sweep_s, results_[1]->sweep_s);
        return is_near(a.dm, b.dm, 10 * slack, 0.2 * slack) &&
               std::abs(a.dm.value_or(0) - b.dm.value_or(0)) * sweep_s <= most_s * slack &&
               is_near(a.period_s, b.period_s, 0, 1e-2 * slack);
    }

    [[nodiscard]] static bool is_as_strong(const Candidate& a, const Candidate& b) {
        const double tolerance = std::min(tolerance_of(a), tolerance_of(b));
        return is_near(a.power, b.power, 0, tolerance) && is_near(a.sigma, b.sigma, 0.01, tolerance) &&
               is_near(a.snr, b.snr, 0.01, tolerance);
    }

    [[nodiscard]] bool is_same(const Candidate& a, const Candidate& b) const {
        return is_within(a, b, 0.1) && is_as_strong(a, b) && a.flags == b.flags &&
               is_near(to_double(a.bin), to_double(b.bin), 1) && is_near(a.kurtosis, b.kurtosis, 0.01, 0.01);
    }

    // Their sigmas are alike already.
    [[nodiscard]] bool is_tie(const Candidate& a, const Candidate& b) const {
        const auto strength = [](const Candidate& one) { return (one.power - 1) * std::sqrt(one.width_s.value_or(1)); };
        const double tolerance = a.width_s == b.width_s ? 0.02 : 0.3;
        return is_within(a, b, 0.1) ? is_as_strong(a, b)
                                    : is_within(a, b, 2) && is_near(strength(a), strength(b), 0, tolerance) &&
                                          is_near(a.snr, b.snr, 0, tolerance);
    }

    // By whichever result has the lower threshold, so that neither can excuse itself.
    [[nodiscard]] bool is_marginal(const Candidate& candidate, double reach = threshold_reach) const {
        std::optional<double> threshold;
        double weakest_kept = std::numeric_limits<double>::infinity();
        for (const Comparable* const result : results_) {
            if (const auto own = result->threshold_sigmas.find(candidate.kind); own != result->threshold_sigmas.end())
                threshold = std::min(threshold.value_or(own->second), own->second);
            weakest_kept = std::min(
                weakest_kept, result->truncated && !result->candidates.empty() ? result->candidates.back().sigma : 0);
        }
        if (candidate.kind != Kind::drift &&
            candidate.drift_hz_per_s) // MultiBeam's, whose kind another search may share
            threshold = 0;
        return candidate.sigma < std::max(reach * threshold.value_or(0), (1 + power_tolerance) * weakest_kept);
    }

    std::array<const Comparable*, 2> results_;
    const std::array<std::string, 2>& names_;
    Agreement& agreement_;
    double bin_hz_;
};

// Rounding moves a bin's amplitude by a fraction of itself, and by a fraction of the whole spectrum's.
std::size_t powers_that_differ(std::span<const float> a, std::span<const float> b, std::size_t subbands) {
    if (a.size() != b.size() || subbands == 0 || a.size() % subbands != 0)
        return std::max(a.size(), b.size());
    const std::size_t size = a.size() / subbands;
    std::size_t count = 0;
    for (std::size_t first = 0; first < a.size(); first += size) {
        double total = 0;
        for (std::size_t i = first; i < first + size; ++i)
            total += std::isnan(a[i]) || std::isnan(b[i]) ? 0 : std::min(std::abs(a[i]), std::abs(b[i]));
        for (std::size_t i = first; i < first + size; ++i) {
            const double least = std::min(std::abs(a[i]), std::abs(b[i]));
            const double tolerance = 2e-4 * least + 5e-7 * std::sqrt(least * total) + 1e-12 * total;
            count += (std::isnan(a[i]) && std::isnan(b[i])) || std::abs(a[i] - b[i]) <= tolerance ? 0U : 1U;
        }
    }
    return count;
}

void compare_summaries(const Comparable& a, const Comparable& b, std::vector<std::string>& lines) {
    const auto is_equal = [](double x, double y) { return is_near(x, y, 0, 1e-13); };
    if (a.start_time != b.start_time || !std::ranges::equal(a.first_frequencies_hz, b.first_frequencies_hz, is_equal) ||
        !std::ranges::equal(a.bin_steps_hz, b.bin_steps_hz, is_equal) || !is_equal(a.track_bin_hz, b.track_bin_hz))
        lines.emplace_back("they are of different times or frequencies");
    if (a.valid_spectra != b.valid_spectra)
        lines.emplace_back("they searched different numbers of spectra");
    for (const auto& [name, powers] :
         {std::pair("mean spectra", &Comparable::mean_spectrum), {"waterfalls", &Comparable::waterfall}})
        if (const std::size_t count = powers_that_differ(a.*powers, b.*powers, a.valid_spectra.size()); count > 0)
            lines.push_back(fmt::format("their {} differ in {} of {} values", name, count, (a.*powers).size()));

    std::map<std::string, Comparable::WorkDigest> all = a.digests;
    all.insert(b.digests.begin(), b.digests.end());
    for (const auto& [name, own] : all)
        if (const auto other = b.digests.find(name);
            other == b.digests.end() || !a.digests.contains(name) ||
            ((own.holds || other->second.holds) && !own.digest.agrees_with(other->second.digest)))
            lines.push_back("their digests of " + name + " differ, or one has none");
}

} // namespace

Agreement agreement_of(const Comparable& a, const Comparable& b, const std::array<std::string, 2>& names,
                       std::size_t excused) {
    Agreement agreement;
    Matcher matcher({&a, &b}, names, agreement);
    std::vector<std::string>& lines = agreement.differences;
    for (const auto list : {&Comparable::candidates, &Comparable::left_out})
        std::ranges::move(matcher.match(a.*list, b.*list), std::back_inserter(lines));
    if (lines.size() <= excused)
        agreement.close_calls += std::exchange(lines, {}).size();
    if (const std::size_t all = lines.size(); all > most_differences) {
        lines.resize(most_differences);
        lines.push_back(fmt::format("and {} more", all - most_differences));
    }
    if (agreement.close_calls > excused + 3 + agreement.matched / 20)
        lines.push_back(
            fmt::format("{} weak candidates differ, which is more than rounding explains", agreement.close_calls));
    compare_summaries(a, b, lines);
    return agreement;
}

} // namespace ozma
