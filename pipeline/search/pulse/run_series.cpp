#include "pipeline/search/pulse/run_series.hpp"

#include "pipeline/core/run_control.hpp"

namespace ozma::pulse {
namespace {

using dispersed::SeriesFile;

std::uint64_t series_bytes_of(const dispersed::DmPlan& plan, Part part) {
    std::uint64_t bytes = part.of(plan.fold_trials()).size() *
                          SeriesFile::packed_bytes(plan.octaves[plan.folded_octave], SeriesFile::Precision::single);
    for (const dispersed::OctaveTrial& place : plan.fourier_series(part.of(plan.fourier_trials())))
        bytes += SeriesFile::packed_bytes(plan.octaves[place.octave], SeriesFile::Precision::half);
    return bytes;
}

// `visit` takes a file and one of its trials.
template <typename Visit>
void for_each_series(PeriodSearches& searches, Part part, Visit visit) {
    const dispersed::DmPlan& plan = searches.planned->plan;
    for (IndexRange trials = part.of(plan.fold_trials()); trials.size() > 0; ++trials.first) {
        RunControl::check_in();
        visit(searches.folding.value().file(), trials.first);
    }
    for (const dispersed::OctaveTrial& place : plan.fourier_series(part.of(plan.fourier_trials()))) {
        RunControl::check_in();
        visit(searches.fourier.value().file(place.octave), place.trial);
    }
}

// Throws InputError, which names the unit's file, if `read` does.
template <typename Read>
void read_from(const PackedData& data, Read read) {
    with_file_context(data.file->path(), [&] {
        try {
            read();
        } catch (const InputError& error) {
            throw InputError(error.what() + std::string("; fetch the unit again"));
        }
    });
}

} // namespace

PeriodSearches::PeriodSearches(const Schedule::PlannedRange& range, const std::filesystem::path& folder,
                               const Work& work, Threads threads)
    : planned(range.planned) {
    if (range.work.fold_trials.size() > 0)
        folding.emplace(planned->plan, range.work.fold_trials, folder, threads.folding);
    if (range.work.fourier_trials.size() > 0)
        fourier.emplace(planned->fourier.value(), range.work.fourier_trials, folder,
                        dispersed::SearchMeans{work.backend, work.execution.checks(), threads.fourier});
}

void PeriodSearches::add(const dispersed::SeriesPiece& piece, ThreadTeam& team) {
    if (folding)
        folding->add(piece, team);
    if (fourier)
        fourier->add(piece, team);
}

void PeriodSearches::pack(Part part, const dispersed::ByteSink& sink) {
    for_each_series(*this, part, [&](const SeriesFile& file, std::size_t trial) { file.pack(trial, sink); });
}

void PeriodSearches::unpack(Part part, const PackedData& data, std::uint64_t offset) {
    const auto source = [&](std::span<std::byte> bytes) {
        data.file->read(data.bytes.first + offset, bytes);
        offset += bytes.size();
    };
    read_from(data, [&] {
        for_each_series(*this, part, [&](SeriesFile& file, std::size_t trial) { file.unpack(trial, source); });
    });
}

std::vector<std::uint64_t> offsets_of_runs(const Schedule& schedule, Part part, const PackedData& data) {
    std::vector<std::uint64_t> offsets{0};
    for (std::size_t run = 0; run < schedule.runs().all.size(); ++run)
        offsets.push_back(offsets.back() + series_bytes_of(schedule.plan_of(run), part));
    if (offsets.back() != data.bytes.size())
        throw InputError(data.file->path(),
                         "holds other series than its unit needs; split the job again with this release");
    return offsets;
}

void SplitSeries::add(PeriodSearches run, const std::filesystem::path& folder) {
    if (last_ && !earlier_file_)
        earlier_file_.emplace(folder);
    for (std::size_t unit = 0; last_ && unit < earlier_.size(); ++unit) {
        const std::uint64_t first = earlier_bytes_;
        last_->pack(part_of(unit), [&](std::span<std::byte> bytes) {
            earlier_file_->write(earlier_bytes_, bytes);
            earlier_bytes_ += bytes.size();
        });
        if (earlier_bytes_ > first)
            earlier_[unit].push_back({first, earlier_bytes_});
    }
    last_.emplace(std::move(run));
}

std::uint64_t SplitSeries::bytes(std::size_t unit) const {
    std::uint64_t all = last_ ? series_bytes_of(last_->planned->plan, part_of(unit)) : 0;
    for (const IndexRange& range : earlier_[unit])
        all += range.size();
    return all;
}

void SplitSeries::write(std::size_t unit, const Sink& sink) {
    constexpr std::size_t most_bytes = std::size_t{1} << 20;
    std::vector<std::byte> block;
    for (const IndexRange& range : earlier_[unit])
        for (std::uint64_t first = range.first; first < range.end; first += block.size()) {
            block.resize(std::min(most_bytes, range.end - first));
            earlier_file_->read(first, block);
            sink(block);
        }
    if (last_)
        last_->pack(part_of(unit), sink);
}

} // namespace ozma::pulse
