// How an endless stream is cut into segments, each of which is searched as a recording of its own.
//
//     peaks   |--|--|--|--|--|--|--|--|--|--|     short: spikes and strong lines, listed at once
//             |--------------|--------------|     long: faint lines
//     drift   |--------------|--------------|
//     pulse   |-----|-----|-----|-----|-----|     each overlaps the next by the longest sweep
//                |-----|-----|-----|-----|
#pragma once

#include "pipeline/core/observer.hpp"
#include "pipeline/live/settings.hpp"
#include "pipeline/search/module.hpp"

namespace ozma::live {

/// Such as "12.5 s" or "3 d 4 h".
std::string duration_text(double seconds);

/// One search, in segments of one length. Lengths are in samples.
struct SegmentPlan {
    const SearchModule* module = nullptr;
    SearchSettings settings{};        ///< of that search alone, with its false alarms of an hour
    SearchSettings settings_to_fit{}; ///< with the defaults left open, for a stream that ends too soon for those
    bool is_short = false;
    std::uint64_t frame = 1; ///< a segment starts at a multiple of this
    std::uint64_t step = 0;  ///< from one segment to the next
    /// A segment has so much before and after the `step` samples that it answers for.
    std::uint64_t before = 0;
    std::uint64_t after = 0;
    std::uint64_t longest_burst = 0; ///< a narrowband signal that goes on for longer is a line
    double swept_hz = 0;             ///< the band that a dispersed pulse crosses
    std::string_view way_to_less_time{};
    double host_cores = 0; ///< that it is forecast to keep busy; 0 if they are few

    [[nodiscard]] std::uint64_t length() const { return before + step + after; }
    /// How far before a segment its search may read: for a burst's whole length, or for the stream's last segment.
    [[nodiscard]] std::uint64_t lookback() const { return std::max(length(), 3 * longest_burst); }
    /// Such as "peaks every 0.5 s".
    [[nodiscard]] std::string name(double sample_rate_hz) const;
};

/// Throws InputError if one of the searches cannot be done on a stream.
void check_can_watch(const SearchSettings& settings);

/// A stream as a recording that is long enough for no default to be cut to fit.
RecordingInfo at_full_length(RecordingInfo info, const WatchSettings& watch);

struct WatchPlan {
    /// `resolved` is `asked` with its defaults for at_full_length(). Throws InputError if they do not suit the stream
    /// or the memory.
    WatchPlan(const RecordingInfo& info, const SearchSettings& asked, const SearchSettings& resolved,
              const WatchSettings& watch);

    /// Plans one segment of each kind, and tells of that. Throws InputError as a search of it would.
    void check(const RecordingInfo& info, bool has_gpu, const Observer& observer);

    std::vector<SegmentPlan> segments; ///< the short ones first
    std::uint64_t long_samples = 0;    ///< of a long segment
    std::uint64_t ring_samples = 0;
    IndexRange samples; ///< that --time-range selects

private:
    void fit_ring(const RecordingInfo& info, const ExecutionOptions& execution, std::optional<double> segment_s);
};

} // namespace ozma::live
