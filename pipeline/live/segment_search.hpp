// One search of a stream, segment after segment, on a thread of its own.
#pragma once

#include "pipeline/live/open_signals.hpp"
#include "pipeline/live/publisher.hpp"
#include "pipeline/live/turns.hpp"

#include <atomic>

namespace ozma::live {

/// What all of a watch's searches share.
struct WatchParts {
    const WatchPlan& plan;
    LiveInput& input;
    WatchFolder& folder;
    Publisher& publisher;
    const Observer& observer;
    Backend backend;
    std::size_t pictures = 0; ///< that the report keeps
    Turns turns{plan};
    std::atomic<bool> has_device_failed = false;
    std::atomic<bool> is_stopping = false; ///< at the user's request

    /// In seconds from the folder's start.
    [[nodiscard]] double time_of(std::uint64_t sample) const;
};

class SegmentSearch {
public:
    /// Keeps references to its arguments. `index` is among the plan's segments, and the status's searches.
    SegmentSearch(WatchParts& parts, std::size_t index, KnownSignals& known);

    /// Returns when the stream has ended and all of it is searched or counted as skipped.
    void run();

private:
    struct Found {
        std::shared_ptr<const SearchedStretch> stretch; // null if the samples could not be searched
        std::vector<Sighting> sightings{};
    };

    [[nodiscard]] double seconds_of(std::uint64_t samples) const;
    [[nodiscard]] bool must_skip(std::uint64_t first, std::uint64_t arrived_end, std::uint64_t backlog_end) const;
    Found search(IndexRange samples);
    [[nodiscard]] SearchResult search_recording(const Recording& recording, SearchSettings& settings);
    [[nodiscard]] bool is_plain_pulse(const Sighting& pulse) const;
    void search_segment(IndexRange segment, bool is_last);
    void skip_to(std::uint64_t sample, const std::string& cause);
    void publish(std::vector<Sighting> sightings);
    void note_load(double load);
    void warn_of_load(double load) const;
    void show(const SearchedStretch& stretch, std::uint64_t searched_samples);

    WatchParts& parts_;
    std::size_t index_;
    const SegmentPlan& plan_;
    KnownSignals& known_;
    OpenSignals open_;
    std::uint64_t done_;    // all samples before this are searched, or counted as skipped
    std::size_t loads_ = 0; // that have been measured
    double load_ = 0;
    double picture_s_ = 5; // that may be spent on pictures
};

} // namespace ozma::live
