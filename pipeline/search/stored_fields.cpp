// Which fields of findings are stored, and in what order. Changing them takes a new format version, and a way to read
// the old.
#include "pipeline/search/findings.hpp"
#include "pipeline/search/pulse/clusters.hpp"
#include "pipeline/storage/archive.hpp"

namespace ozma {

// An archive finds these by its own namespace, which would not look into an unnamed one.

static void transfer(Archive& archive, Flag& flag) {
    archive.named(flag, flag_names);
}

static void transfer(Archive& archive, Candidate& it) {
    archive.named(it.kind, kind_names);
    archive(it.channel, it.bin, it.time_s, it.frequency_hz, it.drift_hz_per_s, it.dm, it.width_s, it.period_s, it.power,
            it.sigma, it.flags, it.snr, it.kurtosis, it.subband, it.fine_bin, it.first_sample, it.end_sample,
            it.dm_trial, it.members);
}

static void transfer(Archive& archive, Digest& it) {
    archive(it.sums, it.squares);
}

static void transfer(Archive& archive, SpikeCrossing& it) {
    archive(it.subband, it.spectrum, it.bin, it.first_bin, it.end_bin, it.raw_power, it.power, it.sigma);
}

static void transfer(Archive& archive, Spike& it) {
    archive(it.peak, it.latest, it.first_spectrum, it.first_bin, it.end_bin);
}

static void transfer(Archive& archive, Excess& it) {
    archive(it.power, it.spectra);
}

static void transfer(Archive& archive, SurveyTotals::Lane& it) {
    archive(it.spectra, it.sums, it.blanks, it.excess);
}

void SpikeList::transfer(Archive& archive) {
    archive(overflowed_, open_, closed_);
    earlier_.reset();
}

void Waterfall::transfer(Archive& archive) {
    archive(sums_, spectra_);
}

static void transfer(Archive& archive, drift::Entry& it) {
    archive(it.candidate, it.sum.excess, it.sum.mean, it.sum.variance, it.unsteady, it.wide, it.wanted, it.segment,
            it.track.start, it.track.slope, it.half_width, it.borderline);
}

static void transfer(Archive& archive, dispersed::Event& it) {
    archive(it.time, it.dm, it.width, it.energy, it.least_energy, it.gamma_shape, it.dm_trial, it.members,
            it.undispersed);
}

void dispersed::FoldCrossing::transfer(Archive& archive) {
    archive(trial, range, train.period, train.start, train.width, train.snr, limit);
}

static void transfer(Archive& archive, pulse::RunCrossings& it) {
    archive(it.run, it.events, it.folds, it.fold_shape);
}

void pulse::Clusters::transfer(Archive& archive) {
    archive(events_, pulses_, overflowed_);
}

static void transfer(Archive& archive, multibeam::Signal& it) {
    archive.named(it.kind, multibeam::kind_names);
    archive(it.peak_power, it.mean_power, it.time_jd, it.ra_h, it.dec_deg, it.delay_s, it.frequency_hz,
            it.detection_frequency_hz, it.fft_len, it.chirp_hz_per_s, it.sigma, it.chisqr, it.null_chisqr, it.max_power,
            it.period_s, it.snr, it.thresh, it.len_prof, it.pot, it.bin, it.time_s, it.score, it.log_chance,
            it.segment_start);
}

void multibeam::Tally::transfer(Archive& archive) {
    archive(findings_.reported, first_gaussian_pair_);
    for (const Named<Kind>& kind : kind_names)
        archive(findings_.best[kind.value], best_pairs_[kind.value]);
}

void multibeam::StageTimes::transfer(Archive& archive) {
    archive(seconds_);
}

void JobFindings::transfer(Archive& archive) {
    archive(survey.tiles, survey.lanes, survey.waterfall, survey.spikes, survey.crossings);
    archive(drift.done, drift.loose, drift.open, drift.closed, drift.overflowed, drift.crowded, drift.digest);
    archive(pulse.runs_done, pulse.candidates, pulse.crossings, pulse.overflowed, pulse.any_noise, pulse.masked_samples,
            pulse.samples, pulse.digest);
    archive(multibeam.tally, multibeam.next_pair, multibeam.times);
    archive(passes_done, devices, fallback, verified, elapsed_s, warnings);
    if (archive.version() >= 2)
        archive(pulse.masks.cells);
}

} // namespace ozma
