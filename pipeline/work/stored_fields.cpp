#include "pipeline/work/stored_fields.hpp"

#include "pipeline/input/formats.hpp"
#include "pipeline/input/overrides.hpp"
#include "pipeline/search/findings.hpp"
#include "pipeline/search/pulse/clusters.hpp"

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

void transfer(Archive& archive, IndexRange& range) {
    archive(range.first, range.end);
    require_sound(range.first <= range.end);
}

static void transfer(Archive& archive, Crossing& it) {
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
}

void Waterfall::transfer(Archive& archive) {
    archive(sums_, spectra_);
}

static void transfer(Archive& archive, drift::Entry& it) {
    archive(it.candidate, it.sum.excess, it.sum.mean, it.sum.variance, it.unsteady, it.wide, it.wanted, it.segment,
            it.track.start, it.track.slope, it.half_width, it.borderline);
}

static void transfer(Archive& archive, pulse::Event& it) {
    archive(it.time, it.dm, it.width, it.energy, it.least_energy, it.shape, it.dm_trial, it.members, it.undispersed);
}

void transfer(Archive& archive, pulse::Crossing& crossing) {
    pulse::Train& train = crossing.train;
    archive(crossing.trial, crossing.range, train.period, train.start, train.width, train.snr, crossing.limit);
}

static void transfer(Archive& archive, pulse::Crossings& it) {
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

void Findings::transfer(Archive& archive) {
    archive(survey.tiles, survey.lanes, survey.waterfall, survey.spikes, survey.crossings);
    archive(drift.done, drift.loose, drift.open, drift.closed, drift.overflowed, drift.crowded, drift.digest);
    archive(pulse.runs_done, pulse.candidates, pulse.crossings, pulse.overflowed, pulse.any_noise, pulse.masked_samples,
            pulse.samples, pulse.digest);
    archive(multibeam.tally, multibeam.next_pair, multibeam.times);
    archive(passes_done, devices, fallback, verified, elapsed_s, warnings);
}

static void transfer(Archive& archive, StoredNoise& it) {
    archive(it.shape, it.offset, it.bins_per_value, it.zero_is_missing, it.faintest_level, it.least_steady_signal);
    require_sound(it.shape > 0 && it.bins_per_value > 0 && std::isfinite(it.shape + it.offset + it.bins_per_value));
}

static void transfer(Archive& archive, StoredSpectra& it) {
    archive(it.bins, it.bin_step_hz, it.products, it.zero_in_middle, it.noise);
    require_sound(it.bins > 0 && it.bins <= std::size_t{1} << 31 && it.noise && std::isnormal(it.bin_step_hz));
}

static void transfer(Archive& archive, Capture& it) {
    archive(it.first_sample, it.start_s, it.retune_hz);
}

static void transfer(Archive& archive, Sideband& sideband) {
    archive.named(sideband, sideband_names);
}

static void transfer(Archive& archive, UtcTime& time) {
    std::int64_t nanoseconds = time.time_since_epoch().count();
    archive(nanoseconds);
    time = UtcTime(std::chrono::nanoseconds(nanoseconds));
}

namespace {

void check(const RecordingInfo& info) {
    const fft::SampleFormat& format = info.sample_format;
    const auto is_count = [](std::size_t count) { return count > 0 && count <= max_streams; };
    require_sound(std::has_single_bit(format.bits) && format.bits <= 32 && is_count(info.plane_channels) &&
                  is_count(info.polarizations) && is_count(info.planes) && is_count(info.antennas) &&
                  is_count(info.plane_streams()) && info.channels() % info.antennas == 0 &&
                  info.samples < (std::uint64_t{1} << 62) / info.step_bits() && !info.sidebands.empty() &&
                  (info.channel_frequencies_hz.empty() || info.channel_frequencies_hz.size() == info.channels()) &&
                  info.share_below_zero >= 0 && info.share_below_zero <= 1 && !info.captures.empty());
    require_sound(!info.spectra || (format.bits == 32 && !format.complex && info.plane_streams() == 1));
    check_sample_rate(info.sample_rate_hz);
    Capture before;
    for (const Capture& capture : info.captures) {
        require_sound(capture.first_sample >= before.first_sample && capture.first_sample <= info.samples &&
                      capture.start_s >= before.start_s && std::isfinite(capture.start_s + capture.retune_hz));
        before = capture;
    }
}

} // namespace

// Its files are not among these, so that what comes from a stranger leads to none.
void transfer(Archive& archive, RecordingInfo& info) {
    fft::SampleFormat& format = info.sample_format;
    archive.named(info.format, formats());
    archive(format.bits, format.complex, format.is_signed, format.high_bits_first, format.zero, format.scale,
            format.levels, info.stored_bits, info.spectra, info.planes, info.plane_channels, info.polarizations,
            info.planes_share_pages, info.samples, info.captures);
    archive(info.sample_rate_hz, info.center_frequency_hz, info.channel_step_hz, info.channel_frequencies_hz,
            info.antennas, info.sidebands, info.swap_iq, info.share_below_zero, info.real_band_from_center,
            info.start_time);
    archive(info.source.name, info.source.ra_hours, info.source.dec_degrees, info.source.telescope_id, info.warnings);
    std::optional<std::string> header = info.unit_header ? std::optional(*info.unit_header) : std::nullopt;
    archive(header);
    if (archive.reads()) {
        info.unit_header = header ? std::make_shared<const std::string>(*header) : nullptr;
        check(info);
    }
}

} // namespace ozma
