#include "pipeline/live/watch_folder.hpp"

#include "pipeline/live/alerts.hpp"
#include "pipeline/live/sample_store.hpp"
#include "pipeline/output/csv.hpp"
#include "pipeline/storage/draft_file.hpp"

namespace ozma::live {
namespace {

void replace_file(const std::filesystem::path& path, std::string_view text) {
    DraftFile draft(path);
    draft.write(text);
    draft.finish();
    draft.publish();
}

// A list of candidates never lacks the start that its times count from.
const std::filesystem::path& after_status(const WatchPaths& paths, const Status& status) {
    if (!is_there(paths.status))
        replace_file(paths.status, status.json());
    return paths.candidates;
}

} // namespace

void WatchPaths::clear() const {
    SampleStore(samples, 0).shrink_to(0);
    for (const std::filesystem::path& path : {report, gaps, candidates, status})
        remove(path);
}

WatchFolder::WatchFolder(WatchPaths paths, LiveView view, double from_s, std::size_t pictures)
    : paths_(std::move(paths)), start_(view.status.start), most_pictures_(pictures), view_(std::move(view)),
      candidates_(after_status(paths_, view_.status), start_, from_s), gaps_(paths_.gaps, start_) {}

void WatchFolder::list(std::span<Listed> rows) {
    std::vector<Candidate> plain;
    std::vector<std::vector<std::string>> cells;
    const std::lock_guard lock(mutex_);
    for (Listed& listed : rows) {
        plain.push_back(listed.row);
        listed.number = candidates_.size() + plain.size();
        std::vector<std::string>& own = cells.emplace_back(candidate_cells(listed.row, listed.context));
        listed.json = candidate_json(listed.number, own, listed.samples);
        own.push_back(listed.samples.empty() ? "" : (paths_.samples.filename() / listed.samples.filename()).string());
    }
    candidates_.append(plain, cells);
}

void WatchFolder::add_picture(const Picture& picture, const Listed& listed) {
    auto drawn = std::make_shared<const DrawnPicture>(picture, listed.row, listed.number);
    const std::lock_guard lock(mutex_);
    view_.pictures.push_front(std::move(drawn));
    view_.pictures.resize(std::min(view_.pictures.size(), most_pictures_));
}

void WatchFolder::add_gap(Interval time_s, double missing_s, const std::string& search, const std::string& cause) {
    const std::lock_guard lock(mutex_);
    gaps_.add(time_s, missing_s, search, cause);
}

void WatchFolder::update(const std::function<void(LiveView&, RecentWaterfall&)>& change) {
    const std::lock_guard lock(mutex_);
    change(view_, waterfall_);
}

std::size_t WatchFolder::candidates() const {
    const std::lock_guard lock(mutex_);
    return candidates_.size();
}

Status WatchFolder::publish() {
    std::unique_lock lock(mutex_);
    gaps_.flush_before(view_.status.is_running ? view_.status.end_s : Interval{}.high);
    LiveView view = view_;
    view.status.candidates = candidates_.size();
    view.latest.assign(candidates_.latest().begin(), candidates_.latest().end());
    view.hours = candidates_.hours();
    view.waterfall = waterfall_.panel();
    lock.unlock();
    replace_file(paths_.status, view.status.json());
    replace_file(paths_.report, live_report(view));
    return view.status;
}

} // namespace ozma::live
