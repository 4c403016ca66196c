// What becomes of a new candidate: its samples are saved, it is listed, other programs are told, and it is drawn.
#pragma once

#include "pipeline/live/alerts.hpp"
#include "pipeline/live/sample_store.hpp"
#include "pipeline/live/watch_folder.hpp"

namespace ozma::live {

/// Threads may share it. It keeps references to its arguments.
class Publisher {
public:
    /// Hears of one candidate at a time.
    using Listener = std::function<void(const Listed&)>;

    Publisher(WatchFolder& folder, const LiveInput& input, const WatchSettings& settings, const Observer& observer,
              const Listener& listener);

    /// Draws up to so many `pictures`, and returns the seconds that those took.
    double publish(std::vector<Sighting> sightings, std::size_t pictures);
    /// Looks after the runs of --on-candidate. At the end, it waits for them.
    void attend(bool is_end);

private:
    std::filesystem::path save(const Sighting& sighting);
    void draw(std::span<const Sighting> sightings, std::span<const Listed> rows, std::size_t count);

    WatchFolder& folder_;
    const LiveInput& input_;
    const WatchSettings& settings_;
    const Observer& observer_;
    const Listener& listener_;
    SampleStore store_;
    std::mutex mutex_; // keeps what is told in the order of the list
    std::optional<AlertProgram> program_;
};

} // namespace ozma::live
