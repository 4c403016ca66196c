#include "pipeline/live/warnings.hpp"

#include "pipeline/core/utc_time.hpp"

namespace ozma::live {

RareWarnings::RareWarnings(const Observer& observer) {
    own_.notice = [&](const std::string& text) {
        const std::lock_guard lock(mutex_);
        observer.notice(text);
    };
    own_.warning = [&](const std::string& text) {
        std::string kind = text;
        std::erase_if(kind, [](unsigned char c) { return std::isalpha(c) == 0; });
        const std::lock_guard lock(mutex_);
        const auto [entry, is_first] = said_.try_emplace(kind);
        if (!is_first && Clock::now() < entry->second.time + std::chrono::minutes(10))
            return;
        entry->second = {Clock::now(),
                         text + " (" + format_time(std::chrono::system_clock::now()).substr(0, 19) + "Z)"};
        observer.warning(text);
    };
}

std::vector<std::string> RareWarnings::latest() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> texts;
    for (const auto& [kind, said] : said_)
        if (Clock::now() < said.time + std::chrono::hours(24))
            texts.push_back(said.text);
    return texts;
}

} // namespace ozma::live
