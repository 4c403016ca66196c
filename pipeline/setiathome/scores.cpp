#include "pipeline/setiathome/scores.hpp"

#include "pipeline/core/number.hpp"

#include <fmt/core.h>

namespace ozma::multibeam {
namespace {

bool covers(const Scope& scope, std::size_t column) {
    return scope.kinds[kind_of(column)] && (column < Scores::pulse || scope.parts[column - Scores::pulse]);
}

} // namespace

Kind kind_of(std::size_t column) {
    constexpr std::array kinds{Kind::spike, Kind::autocorr, Kind::gaussian, Kind::gaussian, Kind::triplet};
    return column < kinds.size() ? kinds.at(column) : Kind::pulse;
}

Scope scope_of(std::size_t column) {
    Scope scope;
    scope.kinds[kind_of(column)] = true;
    if (column >= Scores::pulse)
        scope.parts.set(column - Scores::pulse);
    return scope;
}

double upper_bound(std::size_t column, double score) {
    // A small score can still have a large rounding error, most of all a Gaussian's, which is a difference of
    // logarithms. So the tolerance has an absolute part too.
    return score +
           (column >= Scores::pulse ? pulse_slack * score : slack * (score + (column == Scores::gaussian ? 10 : 1)));
}

float least_spike_score(const Unit& unit) {
    return static_cast<float>(std::min(std::log(to_double(unit.samples)) - 3, unit.spike_thresh / 2));
}

Scope Scores::promising(const Unit& unit) const {
    Scope scope;
    scope.kinds[Kind::spike] = upper_bound(spike, values[spike]) > unit.spike_thresh;
    scope.kinds[Kind::autocorr] = upper_bound(autocorr, values[autocorr]) > unit.autocorr_thresh;
    scope.kinds[Kind::gaussian] = values[gaussian_reported] > 0;
    scope.kinds[Kind::triplet] = values[triplet_reported] > 0;
    for (std::size_t part = 0; part < pulse_parts; ++part)
        scope.parts[part] = upper_bound(pulse, values.at(pulse + part)) > 1;
    scope.kinds[Kind::pulse] = scope.parts.any();
    return scope;
}

void Scores::clear(const Scope& scope) {
    for (std::size_t column = 0; column < columns; ++column)
        if (covers(scope, column))
            values.at(column) = 0;
}

void check_scores(const PreparedUnit& prepared, const Pair& pair, const Scores& scores, const Scope& scope,
                  const SignalSet& found) {
    const Length& length = prepared.table.length_of(pair);
    const auto refuse = [&](Kind kind, const std::string& fault) {
        throw MismatchError(fmt::format("at {:.6g} Hz/s and FFT length {}, the best {} {}", pair.chirp_hz_per_s,
                                        length.bins, name_of(kind_names, kind), fault));
    };
    const Scope promising = scores.promising(prepared.unit);
    for (const Signal& signal : found.reported)
        if (!promising.kinds[signal.kind])
            refuse(signal.kind, "is missed");

    const bool cut_short = found.reported.size() >= prepared.unit.max_signals;
    for (const std::size_t column : {Scores::spike, Scores::autocorr, Scores::gaussian, Scores::pulse}) {
        const Kind kind = kind_of(column);
        double score = 0;
        for (std::size_t other = column; other < (kind == Kind::pulse ? Scores::columns : column + 1); ++other)
            if (covers(scope, other) && !(scores.values.at(other) <= score))
                score = scores.values.at(other);
        const double least = kind == Kind::spike   ? least_spike_score(prepared.unit)
                             : kind == Kind::pulse ? prepared.unit.pulse_display_thresh
                                                   : 0;
        const double expected = std::max(found.best_score(kind), least);
        const bool may_exceed = cut_short || kind == Kind::gaussian;
        if (!(upper_bound(column, std::max(score, least)) >= expected &&
              (may_exceed || score <= upper_bound(column, expected))))
            refuse(kind, fmt::format("scores {:.6g} where FFTW gives {:.6g}", score, expected));
    }
}

} // namespace ozma::multibeam
