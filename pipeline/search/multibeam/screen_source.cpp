#include "pipeline/search/multibeam/screen_source.hpp"

#include "fft/definitions.hpp"
#include "kernels/sources.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/multibeam/scores.hpp"

namespace ozma::multibeam {
namespace {

std::size_t knob(const char* name, std::size_t usual) {
    const char* v = std::getenv(name);
    return v ? std::stoul(v) : usual;
}

constexpr std::size_t word_bytes = 4;

std::size_t power_of_two_within(std::size_t wanted, std::size_t least, std::size_t most) {
    return std::bit_floor(std::max<std::size_t>(std::min(std::max(wanted, least), most), 1));
}

// A team's work-items read 32 neighbouring words at once, one from each bank. Short segments fill those with many
// bins; long ones, of which local memory holds few, with several rows.
void shape_folding(Shapes& shapes, const Length& length, const fft::Limits& limits) {
    const std::size_t usual_tile_words = knob("K_TILE", 16384);
    const std::size_t rows_per_item = knob("K_ROWS", 512);
    const std::size_t words_per_item = knob("K_WORDS", 32);
    const std::size_t rows_per_slice = knob("K_SLICE", 1024);
    const std::size_t width = length.segments.width;
    const std::size_t words = limits.local_bytes / word_bytes;

    shapes.pack_bins = limits.ptx ? 2 : 1;
    shapes.tile_rows = width + 4; // periods just outside the range are folded too, and then ignored
    shapes.depth = std::min<std::size_t>(length.folds.levels - 1, knob("K_DEPTH", 3));
    for (const Family& family : length.folds.families)
        if (length.folds.levels > shapes.depth + 1)
            shapes.fold_rows =
                std::max<std::size_t>(shapes.fold_rows, (family.ways - 1) * (family.points >> shapes.depth));

    const std::size_t most_packs = std::min({fft::crew_items, length.bins / shapes.pack_bins, limits.group_items});
    const std::size_t tile_words = std::min(usual_tile_words, words / 2);
    shapes.local_tile = shapes.tile_rows + 2 * shapes.fold_rows <= words;
    shapes.tile_packs = power_of_two_within(tile_words / width, 1, most_packs);
    shapes.team_rows = power_of_two_within(width / rows_per_item, fft::crew_items / shapes.tile_packs,
                                           limits.group_items / shapes.tile_packs);

    const std::size_t team_items = shapes.team_rows * shapes.tile_packs;
    const std::size_t free_words = words - (shapes.local_tile ? shapes.tile_rows * shapes.tile_packs : 0);
    const std::size_t items =
        std::clamp<std::size_t>(width * shapes.tile_packs / words_per_item, 64, knob("K_ITEMS", 512));
    shapes.fold_teams = std::max<std::size_t>(
        std::min(std::min(items, limits.group_items) / team_items, free_words / (shapes.fold_rows * shapes.tile_packs)),
        1);
    shapes.slices = std::max<std::size_t>(width / rows_per_slice, 1);
}

void define_gaussians(fft::Definitions& define, const Unit& unit, const Shapes& shapes) {
    const Beam beam(unit);
    std::vector<std::complex<float>> shape;
    for (const double value : beam.shape)
        shape.emplace_back(value, std::sqrt(value));
    define.add("FIT_ITEMS", shapes.fit_items);
    define.add("FIT_BINS", shapes.fit_bins);
    define.add("FIT_POINTS", beam.points);
    define.add("HALF_WIDTH", beam.half_width);
    define.add("MARGIN", beam.margin);
    define.add("BEAM", shape);
    for (const auto& [name, value] : std::initializer_list<std::pair<std::string_view, double>>{
             {"CORE_SUM", beam.core_sum},
             {"SCORE_OFFSET", beam.score_offset},
             {"POWER_THRESH", unit.gauss_power_thresh},
             {"PEAK_THRESH", unit.gauss_peak_power_thresh},
             {"CHI_THRESH", unit.gauss_chi_sq_thresh},
             {"NULL_THRESH", unit.gauss_null_chi_sq_thresh},
             {"LOG_GAMMAS", std::log(std::tgamma(real(beam.points - 1) / 2) / std::tgamma(real(beam.points - 2) / 2))}})
        define.add(name, static_cast<float>(value));
}

void define_segments(fft::Definitions& define, const Unit& unit, const Length& length, const Shapes& shapes) {
    define.add("WIDTH", length.segments.width);
    define.add("ADVANCE", length.segments.advance);
    define.add("SEGMENTS", length.segments.count);
    define.add("SCAN_BINS", shapes.scan_bins);
    define.add("SCAN_TEAM", shapes.scan_team);
    define.add("TRIPLETS", length.triplets);
    define.add("TRIPLET_THRESH", static_cast<float>(unit.triplet_thresh));
}

void define_pulses(fft::Definitions& define, const Unit& unit, const Length& length, const Shapes& shapes) {
    define.add("FAMILIES", length.folds.families.size());
    define.add("LEVELS", length.folds.levels);
    define.add("LEAST_SCORE", static_cast<float>(std::min(unit.pulse_display_thresh, 1.0) * (1 - pulse_slack)));
    define.add("PARTS", pulse_parts);
    define.add("PACK_BINS", shapes.pack_bins);
    define.add("TILE_PACKS", shapes.tile_packs);
    define.add("TILE_ROWS", shapes.tile_rows);
    define.add("LOCAL_TILE", shapes.local_tile);
    define.add("FOLD_TEAMS", shapes.fold_teams);
    define.add("TEAM_ROWS", shapes.team_rows);
    define.add("SLICES", shapes.slices);
    define.add("DEPTH", shapes.depth);
    define.add("FOLD_ROWS", shapes.fold_rows);
}

} // namespace

Shapes::Shapes(const Unit& unit, const Length& length, const fft::Limits& limits) {
    const std::size_t items = power_of_two_within(256, 1, std::min(limits.group_items, limits.local_bytes / 80));
    cosine_items = power_of_two_within(length.bins / 16, 1, items);
    // Where bins are few and long, more work-items share each.
    fit_bins = power_of_two_within(length.bins, 1,
                                   std::min<std::size_t>(knob("K_FIT", 64), std::max<std::size_t>(items / 4, 1)));
    fit_items = power_of_two_within(fit_bins * length.frames / unit.gauss_pot_length / 4, fit_bins * knob("K_FITX", 1),
                                    std::min(items, fit_bins * unit.gauss_pot_length));
    scan_team = power_of_two_within(length.segments.width / 128, 1, items / 8);
    scan_bins = std::min(length.bins, items / scan_team);
    if (!length.folds.empty())
        shape_folding(*this, length, limits);
}

fft::Source screen_source(const Unit& unit, const Length& length, const Shapes& shapes, bool ptx, bool has_fma) {
    fft::Definitions define;
    define.add("PTX", ptx);
    define.add("HAS_FMA", has_fma);
    define.add("BINS", length.bins);
    define.add("FRAMES", length.frames);
    define.add("SLOTS", screen_slots);
    define.add("SLACK", static_cast<float>(slack));
    define.add("AUTOCORR_COLUMN", +Scores::autocorr);
    define.add("GAUSSIAN_COLUMN", +Scores::gaussian);
    define.add("GAUSSIAN_REPORTED_COLUMN", +Scores::gaussian_reported);
    define.add("TRIPLET_REPORTED_COLUMN", +Scores::triplet_reported);
    define.add("PULSE_COLUMN", +Scores::pulse);

    std::string text = std::string(kernels::hardware).append(kernels::butterfly).append(kernels::scores);
    if (length.autocorrelations) {
        define.add("COSINE_ITEMS", shapes.cosine_items);
        text.append(kernels::phasor).append(kernels::autocorrelations);
    }
    if (length.gaussians) {
        define_gaussians(define, unit, shapes);
        text += kernels::gaussians;
    }
    if (length.has_segments()) {
        define_segments(define, unit, length, shapes);
        text += kernels::segments;
    }
    if (!length.folds.empty()) {
        define_pulses(define, unit, length, shapes);
        text.append(kernels::packs).append(kernels::pulses);
    }
    return {define.text() + text};
}

} // namespace ozma::multibeam
