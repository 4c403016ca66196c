#include "pipeline/storage/checkpoints.hpp"

#include "pipeline/core/timings.hpp"
#include "pipeline/input/hdf5_access.hpp"
#include "pipeline/storage/draft_file.hpp"

#include <fmt/core.h>

#include <utility>

namespace ozma {
namespace {

constexpr std::uint32_t checkpoint_version = 3;
constexpr ArchiveKind release_0_1_kind{"checkpoint", 2};
constexpr double usual_interval_s = 2;
constexpr double usual_fraction_of_time = 0.01;
// A checkpoint's time is known only once one has been saved. Until then, and if the state grows, its size must tell.
constexpr double assumed_bytes_per_s = 1e9;
constexpr double most_fraction_of_time = 0.1;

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

// The room is claimed first, since HDF5 does not recover from a failed write.
void write_checkpoint(const std::filesystem::path& path, const State& state) try {
    DraftFile draft(path);
    draft.reserve(state.most_file_bytes());
    {
        auto interrupts = hold_interrupts(); // or creating the file could bring a removed draft back
        const auto library = hold_hdf5();
        H5::Exception::dontPrint();
        const H5::FileAccPropList access = unlocked_access();
        access.setLibverBounds(H5F_LIBVER_V18, H5F_LIBVER_V18); // in which all metadata have checksums
        H5::H5File file(draft.draft_path().string(), H5F_ACC_TRUNC, H5::FileCreatPropList::DEFAULT, access);
        interrupts = {};
        draft.reserve(state.most_file_bytes()); // again, now that the file has been emptied
        state.write_to(file, false);
        file.flush(H5F_SCOPE_GLOBAL);
        resize_file(draft.draft_path(), file.getFileSize());
    }
    draft.publish();
} catch (const H5::Exception&) {
    throw std::system_error(std::make_error_code(std::errc::io_error), path.string() + ": cannot be written");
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

void Checkpoint::read_file(const Migration& migrate) {
    const File file(path_);
    std::uint32_t version = checkpoint_version;
    std::string stored;
    const auto require_this_job = [&] {
        if (stored != identity())
            throw InputError(
                "is for another job, an input that has changed since, or a release that searched it differently");
    };
    if (file.text(0, 4) == "ozma") {
        ArchiveReader reader(release_0_1_kind, file);
        reader.transfer(stored);
        require_this_job();
        migrate(reader, opened_.emplace(State::Copying::everything));
        return opened_->rewind();
    }
    try {
        const auto held = hold_hdf5();
        H5::Exception::dontPrint();
        const H5::H5File root(path_.string(), H5F_ACC_RDONLY, H5::FileCreatPropList::DEFAULT, unlocked_access());
        haddr_t end = 0;
        require_valid(H5Fget_eoa(root.getId(), &end) >= 0 && end == file.size());
        opened_.emplace(root.openGroup("/"));
    } catch (const H5::Exception&) {
        require_valid(false);
    }
    if ((*opened_)("version", version); version > checkpoint_version)
        throw InputError("is from a later Ozma; upgrade to read it");
    (*opened_)("identity", stored);
    require_this_job();
}

bool Checkpoint::open(const Transfer& load, const Migration& migrate) {
    opened_.reset();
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
        with_file_context(path_, [&] {
            read_file(migrate);
            load(*opened_);
        });
        return is_ours_ = true;
    } catch (const InputError& error) {
        opened_.reset();
        observer_.warning(error.what() + std::string("; it is not used, and the search starts from the beginning"));
        return false;
    }
}

State* Checkpoint::group(std::string_view name) {
    return opened_ && opened_->has_group(name) ? &opened_->group(name) : nullptr;
}

bool Checkpoint::is_due() const {
    if (!can_save_ || settings_.is_due)
        return can_save_ && settings_.is_due();
    return seconds_since(last_) >=
           settings_.interval_s.value_or(std::max(usual_interval_s, last_cost_s_ / usual_fraction_of_time));
}

void Checkpoint::save(const Transfer& all) {
    const Clock::time_point start = Clock::now();
    try {
        if (can_save_) {
            create_directories(settings_.folder);
            State state;
            std::uint32_t version = checkpoint_version;
            std::string own = identity();
            state("version", version)("identity", own);
            all(state);
            // Series for folding can be made nearly as fast as they are saved. Such a checkpoint is put off.
            const double least_wait_s =
                static_cast<double>(state.most_file_bytes()) / assumed_bytes_per_s / most_fraction_of_time;
            if (!settings_.is_due && !settings_.interval_s && is_due() &&
                std::chrono::duration<double>(start - last_).count() < least_wait_s) {
                last_cost_s_ = least_wait_s * usual_fraction_of_time;
                return;
            }
            opened_.reset();
            write_checkpoint(path_, state);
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
    opened_.reset();
    if (std::exchange(is_ours_, false))
        std::remove(path_.c_str());
}

} // namespace ozma
