#include "pipeline/live/sample_store.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/output/saved_samples.hpp"
#include "pipeline/storage/draft_file.hpp"

#include <fmt/core.h>

#include <map>

namespace ozma::live {
namespace {

constexpr std::size_t time_letters = 18; // to the millisecond

std::string stem_for(const RecordingInfo& info, Kind kind) {
    std::string time = format_time(info.start_time.value());
    std::erase_if(time, [](char c) { return c == '-' || c == ':' || c == '.'; });
    return fmt::format("{:.{}}Z-{}-{}", time, time_letters, name_of(kind_names, kind), info.samples);
}

bool is_saved_stem(const std::string& stem) {
    const std::vector<std::string_view> parts = split(stem, '-');
    return parts.size() == 3 && parts[0].size() == time_letters + 1 && parts[0].ends_with('Z') &&
           std::ranges::count(kind_names, parts[1], &Named<Kind>::name) > 0 && to_number<std::uint64_t>(parts[2]);
}

} // namespace

SampleStore::SampleStore(std::filesystem::path folder, std::uint64_t budget_bytes)
    : folder_(std::move(folder)), budget_bytes_(budget_bytes) {
    remove_dead_drafts(folder_, "");
}

std::filesystem::path SampleStore::save(const Recording& samples, Kind kind) {
    const std::uint64_t bytes = saved_bytes(samples.info);
    {
        const std::lock_guard lock(mutex_);
        if (pending_bytes_ + bytes > budget_bytes_)
            throw InputError(fmt::format("they take {}; raise --save-budget", with_prefix(to_double(bytes), "B", 3)));
        create_directories(folder_);
        shrink_to(budget_bytes_ - pending_bytes_ - bytes);
        pending_bytes_ += bytes;
    }
    const auto done = [bytes](SampleStore* store) {
        const std::lock_guard lock(store->mutex_);
        store->pending_bytes_ -= bytes;
    };
    const std::unique_ptr<SampleStore, decltype(done)> pending(this, done);
    return save_samples(samples, folder_ / stem_for(samples.info, kind)).front();
}

void SampleStore::shrink_to(std::uint64_t bytes) const {
    namespace fs = std::filesystem;
    std::map<std::string, std::vector<fs::directory_entry>, std::greater<>> newest_first; // by stem
    std::error_code error;
    for (fs::directory_iterator entry(folder_, error); !error && entry != end(entry); entry.increment(error))
        if (const std::string stem = entry->path().stem(); is_saved_stem(stem) && entry->is_regular_file())
            newest_first[stem].push_back(*entry);
    std::uint64_t total = 0;
    for (const auto& [stem, files] : newest_first) {
        for (const fs::directory_entry& file : files)
            if (const std::uint64_t size = file.file_size(error); !error)
                total += size;
        for (const fs::directory_entry& file : std::span(files).first(total > bytes ? files.size() : 0))
            fs::remove(file);
    }
}

} // namespace ozma::live
