#include "pipeline/live/publisher.hpp"

#include "pipeline/core/run_control.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/result/ranking.hpp"
#include "pipeline/run/search.hpp"

namespace ozma::live {

Publisher::Publisher(WatchFolder& folder, const LiveInput& input, const WatchSettings& settings,
                     const Observer& observer, const Listener& listener)
    : folder_(folder), input_(input), settings_(settings), observer_(observer), listener_(listener),
      store_(folder.paths().samples, settings.save_bytes.value()) {
    if (settings.on_candidate)
        program_.emplace(*settings.on_candidate);
}

// The whole stretch that was searched is saved, so that a search of the file finds the same noise and the same row.
std::filesystem::path Publisher::save(const Sighting& sighting) try {
    return store_.save(*input_.window(sighting.stretch->samples), sighting.row.kind);
} catch (const std::runtime_error& error) {
    observer_.warning(std::string("a candidate's samples are not saved: ") + error.what());
    return {};
}

double Publisher::publish(std::vector<Sighting> sightings, std::size_t pictures) {
    std::erase_if(sightings, [&](const Sighting& sighting) { return folder_.has_earlier(sighting); });
    if (sightings.empty())
        return 0;
    std::map<const SearchedStretch*, std::filesystem::path> saved;
    const auto is_worth_saving = [&](const Candidate& row) {
        return settings_.save_bytes > 0U && row.sigma >= settings_.save_sigma && !is_interference(row);
    };
    std::ranges::stable_sort(sightings, std::greater{}, [](const Sighting& one) { return one.row.sigma; });
    for (const Sighting& sighting : sightings)
        if (is_worth_saving(sighting.row) && !saved.contains(sighting.stretch.get()))
            saved[sighting.stretch.get()] = save(sighting);

    std::ranges::stable_sort(sightings, {}, [](const Sighting& one) { return one.row.time_s; });
    std::vector<Listed> rows;
    for (const Sighting& sighting : sightings)
        rows.push_back({0, sighting.row, table_context(sighting.stretch->result),
                        is_worth_saving(sighting.row) ? saved.at(sighting.stretch.get()) : ""});
    {
        const std::lock_guard lock(mutex_);
        folder_.list(rows);
        for (const Listed& listed : rows) {
            if (program_)
                program_->add(listed.json, observer_);
            listener_(listed);
        }
    }
    const auto start = std::chrono::steady_clock::now();
    draw(sightings, rows, pictures);
    return seconds_since(start);
}

void Publisher::draw(std::span<const Sighting> sightings, std::span<const Listed> rows, std::size_t count) try {
    std::vector<Candidate> all;
    std::ranges::transform(rows, std::back_inserter(all), &Listed::row);
    std::vector<std::size_t> by_sigma = all_rows(all);
    std::ranges::stable_sort(by_sigma, std::greater{}, [&](std::size_t row) { return all[row].sigma; });
    for (const std::size_t row : rows_to_picture(all, by_sigma, count)) {
        const SearchedStretch& stretch = *sightings[row].stretch;
        SearchResult alone = stretch.result;
        alone.candidates = {all[row]};
        for (Picture& picture : pictures_of(alone, *stretch.recording, stretch.settings, std::nullopt, {})) {
            if (all[row].kind == Kind::line)
                picture.panels.insert(picture.panels.begin(), spectrum_around(alone, all[row]));
            folder_.add_picture(picture, rows[row]);
        }
    }
} catch (const std::runtime_error& error) {
    observer_.warning(std::string("a candidate has no picture: ") + error.what());
}

void Publisher::attend(bool is_end) {
    const std::lock_guard lock(mutex_);
    if (program_ && is_end)
        program_->finish(std::chrono::seconds(5), observer_);
    else if (program_)
        program_->attend(observer_);
}

} // namespace ozma::live
