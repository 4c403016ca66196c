// The public interface, in terms of run_job().
#include <ozma/search.hpp>

#include "config/job_file.hpp"
#include "config/options.hpp"
#include "fft/opencl.hpp"
#include "pipeline/core/run_control.hpp"
#include "pipeline/job/run_job.hpp"
#include "pipeline/output/columns.hpp"
#include "pipeline/output/hdf5.hpp"
#include "pipeline/output/results_reader.hpp"

#include <fmt/core.h>

#include <regex>

namespace ozma {
namespace {

// A message with keys where the program's has flags.
struct KeyedMessage {
    explicit KeyedMessage(const std::string& message) {
        static const std::regex flag(R"(([ (]|^)(--([a-z][a-z-]*)|-o)(?=[ ,;:.)]|$))");
        const std::span<const JobOption> options = job_options();
        std::size_t copied = 0;
        for (std::sregex_iterator match(message.begin(), message.end(), flag), end; match != end; ++match) {
            const std::string name = (*match)[3].matched ? match->str(3) : "output";
            const auto option = std::ranges::find(options, name, [](const JobOption& o) { return o.syntax.name; });
            if (option == options.end())
                continue;
            const auto start = static_cast<std::size_t>(match->position(2));
            text += message.substr(copied, start - copied) + "'" + option->key() + "'";
            copied = start + match->str(2).size();
            first_key = first_key.empty() ? option->key() : first_key;
        }
        text += message.substr(copied);
    }

    std::string text;
    std::string first_key;
};

template <typename Work>
auto with_public_errors(Work work) {
    try {
        return work();
    } catch (const InputError& error) {
        const KeyedMessage message(error.what());
        throw Error(Error::Cause::input, message.text, error.key.empty() ? message.first_key : error.key);
    } catch (const MismatchError& error) {
        throw Error(Error::Cause::mismatch, KeyedMessage(error.what()).text, "device");
    } catch (const DeviceError& error) {
        throw Error(Error::Cause::device, KeyedMessage(error.what()).text, "device");
    } catch (const cl::Error& error) {
        throw Error(Error::Cause::device, fft::describe(error), "device");
    } catch (const Stopped& error) {
        throw Error(Error::Cause::cancelled, error.what());
    }
}

void apply(const std::string& key, const Words& words, JobSettings& settings) {
    try {
        const JobOption& option = option_with_key(key);
        if (words.size() > 1 && !option.syntax.is_list())
            throw InputError("takes one value");
        if (!words.empty())
            option.set(settings, words);
    } catch (const InputError& error) {
        throw InputError(key + ": " + error.what()).about(key);
    }
}

Result::Candidate public_candidate(const Candidate& c, const TableContext& context) {
    return {name_of(kind_names, c.kind),
            c.channel,
            c.bin,
            c.time_s,
            c.frequency_hz,
            c.drift_hz_per_s,
            c.dm,
            c.width_s,
            c.period_s,
            c.power,
            c.sigma,
            words_of(c.flags, [](Flag flag) { return name_of(flag_names, flag); }),
            c.snr,
            c.kurtosis,
            utc_text(c, context),
            mjd_of(c, context),
            c.bandwidth_hz,
            c.dm_error,
            c.period_error_s,
            c.accel_m_s2,
            c.accel_error_m_s2,
            c.jerk_m_s3,
            c.barycentric_period_s,
            c.barycentric_mjd};
}

Result result_in(const ResultsReader& file) {
    Result result;
    const TableContext context{file.start_time()};
    for (const Candidate& candidate : file.candidates("candidates"))
        result.candidates.push_back(public_candidate(candidate, context));
    result.truncated = file.number("candidates", "truncated") != 0;
    const std::vector<double> firsts_hz = file.values<double>("first_frequency_hz");
    const std::vector<double> steps_hz = file.values<double>("bin_step_hz");
    ResultsReader::require(firsts_hz.size() == steps_hz.size());
    for (std::size_t row = 0; row < firsts_hz.size(); ++row)
        result.mean_spectra.push_back({firsts_hz[row], steps_hz[row], file.row("mean_spectrum", row)});
    for (const std::string& warning : file.texts("provenance/warnings"))
        result.warnings.push_back(KeyedMessage(warning).text);
    result.source = file.text("recording", "source");
    if (file.has("recording", "ra_deg")) {
        result.ra_deg = file.number("recording", "ra_deg");
        result.dec_deg = file.number("recording", "dec_deg");
    }
    result.device = file.text("provenance", "device");
    result.verified = file.number("provenance", "verified") != 0;
    result.elapsed_s = file.number("provenance", "elapsed_s");
    return result;
}

Observer observer_of(const RunOptions& options) {
    Observer observer;
    if (options.progress)
        observer.progress = options.progress;
    if (options.notice)
        observer.notice = [&](const std::string& text) { options.notice(KeyedMessage(text).text); };
    if (options.warning)
        observer.warning = [&](const std::string& text) { options.warning(KeyedMessage(text).text); };
    return observer;
}

Result run_on(const Job& job, Source* source, const RunOptions& options) {
    return with_public_errors([&] {
        JobSettings settings;
        for (const auto& [key, words] : job.settings())
            apply(key, words, settings);
        const RunControl control(options.stop);
        const RunControl::Scope scope(&control);
        RunControl::check_in();
        const std::optional<SearchResult> found = run_job(settings, observer_of(options), source);
        return found ? result_in(ResultsReader(results_hdf5(*found, ""))) : Result::read(settings.output);
    });
}

} // namespace

Job::Value::Value(double number) : words(words_of(number)) {}

Job::Job(std::initializer_list<std::pair<std::string, Value>> settings) {
    for (const auto& [key, value] : settings)
        set(key, value);
}

Job Job::read(const std::filesystem::path& file) {
    const JobSettings settings = with_public_errors([&] { return read_job(file); });
    Job job;
    for (const JobOption& option : job_options())
        if (Words words = option.get(settings); words != option.get({}))
            job.set(option.key(), std::move(words));
    return job;
}

Job& Job::set(const std::string& key, Value value) {
    with_public_errors([&] {
        JobSettings trial;
        apply(key, value.words, trial);
    });
    if (value.words.empty())
        settings_.erase(key);
    else
        settings_[key] = std::move(value.words);
    return *this;
}

Result Result::read(const std::filesystem::path& path) {
    const std::filesystem::path file = ResultsReader::file_at(path);
    return with_public_errors([&] { return with_file_context(file, [&] { return result_in(ResultsReader(file)); }); });
}

Result run(const Job& job, const RunOptions& options) {
    return run_on(job, nullptr, options);
}

Result run(const Job& job, Source& source, const RunOptions& options) {
    return run_on(job, &source, options);
}

} // namespace ozma
