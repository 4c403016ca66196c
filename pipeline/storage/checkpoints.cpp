#include "pipeline/storage/checkpoints.hpp"

#include "pipeline/storage/draft_file.hpp"

#include <fmt/core.h>

#include <utility>

namespace ozma {
namespace {

constexpr ArchiveKind checkpoint_kind{"checkpoint", 2};
constexpr double usual_interval_s = 2;
constexpr double usual_share_of_time = 0.01;

std::string checkpoint_name(Part part) {
    return part.is_whole() ? "checkpoint.ozma" : fmt::format("checkpoint-{}-of-{}.ozma", part.index, part.count);
}

// With their drafts.
std::vector<std::filesystem::path> checkpoints_in(const std::filesystem::path& folder) {
    std::vector<std::filesystem::path> paths;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error); !error && entry != end(entry);
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        const std::string extension = entry->path().extension();
        if (((name == checkpoint_name({}) || name.starts_with("checkpoint-")) && extension == ".ozma") ||
            (name.starts_with(".checkpoint") && extension == ".draft"))
            paths.push_back(entry->path());
    }
    return paths;
}

bool has_checkpoint_of_other_count(const std::filesystem::path& folder, std::size_t count) {
    const std::string ending = count == 1 ? checkpoint_name({}) : fmt::format("-of-{}.ozma", count);
    return std::ranges::any_of(checkpoints_in(folder), [&](const std::filesystem::path& path) {
        return path.extension() == ".ozma" && !path.string().ends_with(ending);
    });
}

} // namespace

void remove_checkpoints(const std::filesystem::path& folder) {
    for (const std::filesystem::path& path : checkpoints_in(folder))
        std::remove(path.c_str());
}

Checkpoint::Checkpoint(const CheckpointSettings& settings, Part part, const Observer& observer)
    : settings_(settings), observer_(observer), part_(part),
      path_(settings.folder / checkpoint_name(settings.shared ? part : Part{})), can_save_(!settings.folder.empty()) {}

const std::string& Checkpoint::identity() {
    if (!identity_)
        identity_ = fmt::format("{}\npart {} of {}", settings_.identity(), part_.index, part_.count);
    return *identity_;
}

bool Checkpoint::open(const Transfer& start) {
    close();
    if (settings_.folder.empty())
        return false;
    if (!is_there(path_)) {
        if (settings_.resume && has_checkpoint_of_other_count(settings_.folder, settings_.shared ? part_.count : 1))
            observer_.warning(settings_.folder.string() +
                              " has checkpoints of another number of devices, which are not used");
        return false;
    }
    if (!settings_.resume && !is_ours_) {
        observer_.notice("starting afresh; with --resume, the search would go on from " + path_.string());
        return false;
    }
    try {
        file_.emplace(path_);
        with_file_context(path_, [&] {
            std::string stored;
            reader_.emplace(checkpoint_kind, *file_)(stored);
            if (stored != identity())
                throw InputError(
                    "is for another job, an input that has changed since, or a release that searched it differently");
            start(*reader_);
        });
        return is_ours_ = true;
    } catch (const InputError& error) {
        close();
        observer_.warning(error.what() + std::string("; it is not used, and the search starts from the beginning"));
        return false;
    }
}

void Checkpoint::read_rest(const Transfer& rest) {
    if (reader_ && reader_->left_to_read() > 0U)
        with_file_context(path_, [&] { rest(*reader_); });
    close();
}

void Checkpoint::close() {
    reader_.reset();
    file_.reset();
}

bool Checkpoint::is_due() const {
    if (!can_save_ || settings_.is_due)
        return can_save_ && settings_.is_due();
    return std::chrono::duration<double>(Clock::now() - last_).count() >=
           settings_.interval_s.value_or(std::max(usual_interval_s, last_cost_s_ / usual_share_of_time));
}

void Checkpoint::save(const Transfer& all) {
    const Clock::time_point start = Clock::now();
    try {
        if (can_save_) {
            create_directories(settings_.folder);
            DraftFile draft(path_);
            ArchiveWriter writer(checkpoint_kind, [&](std::span<const std::byte> bytes) { draft.write(bytes); });
            std::string own = identity();
            writer(own);
            all(writer);
            writer.finish();
            draft.publish();
            is_ours_ = true;
        }
    } catch (const std::system_error& error) {
        can_save_ = false;
        observer_.warning(error.what() + std::string("; the search goes on without checkpoints"));
    }
    last_ = Clock::now();
    last_cost_s_ = std::chrono::duration<double>(last_ - start).count();
    if (settings_.saved)
        settings_.saved();
}

void Checkpoint::discard() {
    close();
    if (std::exchange(is_ours_, false))
        std::remove(path_.c_str());
}

} // namespace ozma
