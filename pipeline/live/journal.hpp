// The files of a watch that only grow: candidates.csv and gaps.csv.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/output/columns.hpp"
#include "pipeline/stream/selection.hpp"

#include <deque>
#include <map>
#include <set>

namespace ozma::live {

/// A table that takes whole lines, each of which is on disk before append() returns.
class GrowingTable {
public:
    /// Makes the file, or goes on with one that has this header. A last line that was cut short is dropped. Throws
    /// InputError if the file has another header.
    GrowingTable(std::filesystem::path path, std::string header);

    /// Throws std::system_error, and leaves the file as it was.
    void append(std::string_view lines);
    /// Hands over the lines that are there, some thousands at a time and each time under the header.
    void read(const std::function<void(const std::string& table)>& take) const;

private:
    std::filesystem::path path_;
    std::string header_;
    FileHandle file_;
};

/// candidates.csv, with what the report shows of it.
class CandidateJournal {
public:
    struct HourCounts {
        std::size_t unflagged = 0;
        std::size_t flagged = 0;
    };

    /// Times count from `start`. This run's samples begin `from_s` after that.
    CandidateJournal(const std::filesystem::path& path, UtcTime start, double from_s);

    /// Whether an earlier run has listed it, as happens if the same samples are played again.
    [[nodiscard]] bool has_earlier(const Candidate& row, double bin_hz) const;
    /// Each row has its cells, and then the name of its saved samples.
    void append(std::span<const Candidate> rows, std::span<const std::vector<std::string>> cells);

    [[nodiscard]] std::size_t size() const { return size_; }
    /// The last ones, oldest first.
    [[nodiscard]] const std::deque<Candidate>& latest() const { return latest_; }
    /// By whole hours of UTC, for the last days.
    [[nodiscard]] const std::map<UtcTime, HourCounts>& hours() const { return hours_; }

private:
    void note(const Candidate& row);

    GrowingTable table_;
    UtcTime start_;
    std::size_t size_ = 0;
    std::deque<Candidate> latest_;
    std::map<UtcTime, HourCounts> hours_;
    std::multimap<double, Candidate> earlier_; // by time: those that this run may meet again
};

/// gaps.csv. Gaps with one cause that follow closely share a line.
class GapJournal {
public:
    GapJournal(const std::filesystem::path& path, UtcTime start);

    /// `missing_s` of a time were not searched. `search` is empty if no search had them. Neither text has a comma.
    void add(Interval time_s, double missing_s, const std::string& search, const std::string& cause);
    /// Writes those that no gap from this time on can join.
    void flush_before(double time_s);

private:
    struct Entry {
        Interval time_s;
        double missing_s = 0;
    };

    GrowingTable table_;
    UtcTime start_;
    std::map<std::string, Entry> open_; // by the last two cells
};

} // namespace ozma::live
