#include "pipeline/run/release_0_1.hpp"

#include "pipeline/stages/noise/data_share.hpp"
#include "pipeline/storage/stored_recording.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {
namespace {

using Count = std::uint64_t;

// Reads the archive's next values, and gives them names.
struct Copier {
    using Fields = void (*)(Copier);

    // `names` are separated by spaces.
    template <typename T>
    Copier copy(std::string_view names) const {
        for (const std::string_view name : split(names, ' ')) {
            T value{};
            from.transfer(value);
            to(name, value);
        }
        return *this;
    }

    // Fields that the archive lacks.
    template <typename T>
    Copier add(std::string_view names, T value = {}) const {
        for (const std::string_view name : split(names, ' '))
            to(name, value);
        return *this;
    }

    Copier nested(std::string_view name, Fields fields) const {
        fields({from, to.field(name)});
        return *this;
    }

    Copier list(std::string_view name, Fields fields) const { return repeated<Count>(name, "count", fields); }
    Copier optional(std::string_view name, Fields fields) const { return repeated<bool>(name, "present", fields); }

    template <typename Times>
    Copier repeated(std::string_view name, std::string_view times_name, Fields fields) const {
        Times times{};
        from.transfer(times);
        to.field(name)(times_name, times);
        for (Count i = 0; i < static_cast<Count>(times); ++i)
            nested(name, fields);
        return *this;
    }

    Archive& from;
    State& to;
};

void copy_candidate(Copier c) {
    c.copy<std::string>("kind").copy<Count>("channel bin").copy<double>("time_s frequency_hz");
    c.copy<std::optional<double>>("drift_hz_per_s dm width_s period_s").copy<double>("power sigma");
    c.list("flags", [](Copier flag) { flag.copy<std::string>("name"); }).copy<std::optional<double>>("snr kurtosis");
    c.copy<Count>("subband fine_bin first_sample end_sample dm_trial members");
    c.add<std::optional<double>>("bandwidth_hz dm_error period_error_s");
}

void copy_digest(Copier c) {
    c.copy<std::array<double, 8>>("sums").copy<double>("squares");
}

void copy_spike_crossing(Copier c) {
    c.copy<Count>("subband spectrum bin first_bin end_bin").copy<double>("raw_power power sigma");
    // These were not measured. The values are those of a narrow burst with no carrier near it.
    Count width = 1;
    float large = std::numeric_limits<float>::max();
    float steady_power = 0;
    c.to("width", width)("over_mean", large)("added_power", large)("steady_power", steady_power);
}

void copy_spike(Copier c) {
    c.nested("peak", copy_spike_crossing)
        .nested("latest", copy_spike_crossing)
        .copy<Count>("first_spectrum first_bin end_bin");
}

// Each lane's sums lay beside what the peaks search kept of it.
void copy_spectra_and_peaks(Copier spectra, Copier peaks) {
    spectra.copy<std::vector<std::uint8_t>>("tiles");
    Count lanes = 0;
    spectra.from.transfer(lanes);
    for (State* const state : {&spectra.to, &peaks.to})
        state->field("lanes")("count", lanes);
    for (Count lane = 0; lane < lanes; ++lane) {
        spectra.nested("lanes", [](Copier c) { c.copy<Count>("spectra").copy<std::vector<double>>("sums"); });
        peaks.nested("lanes", [](Copier c) {
            c.copy<std::vector<Count>>("blanks").list("excess", [](Copier excess) {
                excess.copy<std::vector<float>>("power").copy<std::vector<std::uint32_t>>("spectra");
            });
            // The search makes its weighted sums from the plain ones.
            std::vector<double> none;
            Count parts = 0;
            double noisy_spectra = 0;
            c.to("noisy_spectra", noisy_spectra).field("weighted")("sums", none).field("parts")("count", parts);
        });
    }
    spectra.nested("waterfall", [](Copier c) {
        c.copy<std::vector<std::vector<double>>>("sums").copy<std::vector<Count>>("spectra");
    });
    peaks.nested("spikes", [](Copier c) {
        c.copy<bool>("overflowed")
            .list("open", [](Copier subband) { subband.list("values", copy_spike); })
            .list("closed", copy_spike);
    });
    peaks.list("crossings", copy_spike_crossing);
}

void copy_track(Copier c) {
    c.nested("candidate", copy_candidate).copy<double>("excess mean variance").copy<bool>("unsteady wide wanted");
    c.copy<Count>("segment").copy<double>("start slope half_width").copy<bool>("borderline");
}

void copy_drift(Copier c) {
    c.copy<std::int64_t>("done").list("loose", copy_track).list("open", copy_track).list("closed", copy_track);
    c.copy<bool>("overflowed crowded").nested("digest", copy_digest);
    DataShare no_losses; // which that release did not count
    Count none = 0;
    c.to("losses", no_losses).field("unsearched")("count", none);
}

void copy_run_crossings(Copier c) {
    c.copy<Count>("run").list("events", [](Copier event) {
        event.copy<double>("time dm width energy least_energy gamma_shape")
            .copy<Count>("dm_trial members")
            .copy<bool>("undispersed");
        event.add<bool>("masked").add("band_fraction", 1.0).add<std::optional<double>>("fit");
    });
    c.list("folds", [](Copier fold) {
        bool is_fitted = false;
        fold.copy<Count>("trial range").copy<double>("period start width snr limit").to("is_fitted", is_fitted);
    });
    c.copy<double>("fold_gamma_shape");
}

void copy_pulse(Copier c) {
    c.copy<Count>("runs_done")
        .list("candidates", copy_candidate)
        .list("crossings", copy_run_crossings)
        .copy<bool>("overflowed");
    c.nested("coverage", [](Copier own) {
        own.copy<bool>("any_noise")
            .nested("samples", [](Copier share) { share.copy<double>("masked all").add<double>("dead lowered"); })
            .nested("digest", copy_digest);
    });
}

void copy_signal(Copier c) {
    c.copy<std::string>("kind").copy<double>("peak_power mean_power time_jd ra_h dec_deg delay_s frequency_hz");
    c.copy<double>("detection_frequency_hz fft_len chirp_hz_per_s sigma chisqr null_chisqr max_power period_s snr");
    c.copy<double>("thresh len_prof").copy<std::vector<std::uint8_t>>("pot").copy<Count>("bin");
    c.copy<double>("time_s score log_chance").copy<Count>("segment_start");
}

void copy_multibeam(Copier c) {
    c.nested("tally", [](Copier tally) {
        constexpr int kinds = 5;
        tally.list("reported", copy_signal).copy<Count>("first_gaussian_pair");
        for (int kind = 0; kind < kinds; ++kind)
            tally.optional("best", copy_signal).copy<Count>("best_pair");
    });
    c.copy<Count>("next_pair").nested("times", [](Copier times) { times.copy<std::array<double, 5>>("seconds"); });
}

// The archive has every search's findings, whether its job had that search or not.
void copy_findings(Archive& released, State& state, bool is_finished) {
    if (released.version() != 2)
        throw InputError("is in a format that no release wrote");
    for (const std::string_view search : {"overview", "peaks", "drift", "pulse", "multibeam"}) {
        unsigned version = 1;
        state.group(search)("version", version)("is_finished", is_finished);
    }
    copy_spectra_and_peaks({released, state.group("spectra")}, {released, state.group("peaks")});
    copy_drift({released, state.group("drift")});
    copy_pulse({released, state.group("pulse")});
    copy_multibeam({released, state.group("multibeam")});
    Count passes_done = 0; // each search can tell from its own findings
    released.transfer(passes_done);
    const Copier job{released, state};
    job.copy<std::vector<std::string>>("devices").copy<std::optional<std::string>>("fallback").copy<bool>("verified");
    job.copy<double>("elapsed_s").copy<std::vector<std::string>>("warnings");
    Copier{released, state.group("pulse").field("coverage")}.copy<std::vector<std::uint32_t>>("masks");
}

} // namespace

std::unique_ptr<State> migrate_unit(std::span<const std::byte> released) {
    ArchiveReader reader({"findings", 2}, released);
    auto state = std::make_unique<State>(State::Copying::everything);
    Copier{reader, *state}.copy<UnitLabel>("label").copy<std::string>("unit_yaml").copy<RecordingInfo>("recording");
    copy_findings(reader, *state, true);
    state->rewind();
    return state;
}

void migrate_checkpoint(Archive& released, State& state, const Observer& observer) {
    copy_findings(released, state, false);
    if (released.left_to_read() > 0U) {
        state.drop_group("pulse");
        observer.notice("the checkpoint is from release 0.1, so the pulse search starts from the beginning");
    }
}

} // namespace ozma
