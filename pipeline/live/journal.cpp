#include "pipeline/live/journal.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/output/csv.hpp"
#include "pipeline/result/ranking.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

namespace ozma::live {
namespace {

constexpr std::size_t latest_rows = 200;
constexpr std::chrono::hours counted_hours{72};
constexpr double joining_s = 10;
constexpr double longest_gap_line_s = 600;

std::string candidates_header() {
    const std::array extras{ExtraColumn{"samples", {}, {}}};
    return candidates_csv({}, {}, extras);
}

} // namespace

GrowingTable::GrowingTable(std::filesystem::path path, std::string header)
    : path_(std::move(path)), header_(std::move(header)), file_(std::fopen(path_.c_str(), "abe")) {
    if (!file_)
        throw std::system_error(errno, std::generic_category(), path_.string());
    const File file(path_);
    if (const std::string start = file.text(0, header_.size()); header_.starts_with(start))
        append(std::string_view(header_).substr(start.size()));
    else
        throw InputError(path_, "has been changed, or is from another release; move it away to go on");

    constexpr std::uint64_t longest_line = 4096;
    const std::string end = file.text(file.size() - std::min(file.size(), longest_line), longest_line);
    const std::string_view last = std::string_view(end).substr(end.rfind('\n') + 1);
    if (file.size() <= header_.size() || last.empty())
        return;
    if (std::ranges::count(last, ',') == std::ranges::count(header_, ','))
        append("\n");
    else
        resize_file(path_, file.size() - last.size());
}

void GrowingTable::append(std::string_view lines) {
    const int descriptor = fileno(file_.get());
    const off_t size = lseek(descriptor, 0, SEEK_END);
    errno = ENOSPC; // which a short write does not set
    if (write(descriptor, lines.data(), lines.size()) != std::ssize(lines) || fdatasync(descriptor) != 0) {
        const std::system_error error(errno, std::generic_category(), path_.string());
        std::ignore = ftruncate(descriptor, size);
        throw std::system_error(error);
    }
}

void GrowingTable::read(const std::function<void(const std::string& table)>& take) const {
    constexpr std::size_t piece_bytes = 1 << 20;
    std::ifstream file(path_);
    file.ignore(std::ssize(header_));
    while (file) {
        std::string table = header_;
        for (std::string line; table.size() < piece_bytes && std::getline(file, line);)
            table.append(line).append(line.empty() ? "" : "\n");
        with_file_context(path_, [&] { take(table); });
    }
}

CandidateJournal::CandidateJournal(const std::filesystem::path& path, UtcTime start, double from_s)
    : table_(path, candidates_header()), start_(start) {
    table_.read([&](const std::string& table) {
        for (const Candidate& row : parse_candidates_csv(table)) {
            note(row);
            if (row.time_s >= from_s - 1)
                earlier_.emplace(row.time_s, row);
        }
    });
}

bool CandidateJournal::has_earlier(const Candidate& row, double bin_hz) const {
    constexpr double rounding_s = 1e-4;
    const double near_s = rounding_s + (row.kind == Kind::drift ? 0 : row.width_s.value_or(0) / 2);
    return std::any_of(earlier_.lower_bound(row.time_s - near_s), earlier_.upper_bound(row.time_s + near_s),
                       [&](const auto& entry) {
                           const Candidate& other = entry.second;
                           return other.kind == row.kind && other.channel == row.channel &&
                                  std::abs(other.frequency_hz - row.frequency_hz) < bin_hz;
                       });
}

void CandidateJournal::append(std::span<const Candidate> rows, std::span<const std::vector<std::string>> cells) {
    std::string lines;
    for (const std::vector<std::string>& own : cells)
        lines += fmt::format("{}\n", fmt::join(own, ","));
    table_.append(lines);
    for (const Candidate& row : rows)
        note(row);
}

void CandidateJournal::note(const Candidate& row) {
    ++size_;
    latest_.push_back(row);
    if (latest_.size() > latest_rows)
        latest_.pop_front();
    HourCounts& counts =
        hours_[std::chrono::floor<std::chrono::hours>(time_after(start_, row.time_s).value_or(start_))];
    ++(is_interference(row) ? counts.flagged : counts.unflagged);
    hours_.erase(hours_.begin(), hours_.upper_bound(hours_.rbegin()->first - counted_hours));
}

GapJournal::GapJournal(const std::filesystem::path& path, UtcTime start)
    : table_(path, "utc,time_s,duration_s,missing_s,search,cause\n"), start_(start) {}

void GapJournal::add(Interval time_s, double missing_s, const std::string& search, const std::string& cause) {
    flush_before(time_s.low);
    Entry& entry = open_.try_emplace(search + ',' + cause, Entry{time_s}).first->second;
    entry.time_s = {std::min(entry.time_s.low, time_s.low), std::max(entry.time_s.high, time_s.high)};
    entry.missing_s += missing_s;
}

void GapJournal::flush_before(double time_s) {
    for (auto place = open_.begin(); place != open_.end();) {
        const auto& [cells, entry] = *place;
        if (time_s < std::min(entry.time_s.high + joining_s, entry.time_s.low + longest_gap_line_s)) {
            ++place;
            continue;
        }
        constexpr double shown_s = 0.1; // gives milliseconds
        table_.append(fmt::format("{},{:.3f},{:.3f},{:.6g},{}\n",
                                  utc_text({.time_s = entry.time_s.low, .width_s = shown_s}, {start_}),
                                  entry.time_s.low, entry.time_s.high - entry.time_s.low, entry.missing_s, cells));
        place = open_.erase(place);
    }
}

} // namespace ozma::live
