#include "app/command.hpp"
#include "app/console.hpp"
#include "app/opening.hpp"
#include "app/run_job.hpp"
#include "app/slurm_scripts.hpp"
#include "config/job_file.hpp"
#include "config/resolved_job.hpp"
#include "config/unit_file.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/run/packed_samples.hpp"
#include "pipeline/run/search_axes.hpp"
#include "pipeline/run/search_plan.hpp"
#include "pipeline/storage/draft_file.hpp"

namespace ozma {
namespace {

namespace fs = std::filesystem;
using DeadDrafts = DraftFile::DeadDrafts;

struct SplitRequest {
    std::shared_ptr<JobSettings> job = std::make_shared<JobSettings>();
    fs::path folder;
    std::size_t units = 0;
    bool pack = false;
    bool slurm = false;
};

bool is_name_of_split(const fs::path& path) {
    const std::string name = path.filename();
    const std::string stem = path.stem();
    return name == whole_job_name || std::ranges::count(slurm_script_names, name) > 0 ||
           (stem.starts_with("unit-") && to_number<std::size_t>(stem.substr(5)) &&
            (path.extension() == ".yaml" || path.extension() == ".samples"));
}

// What an earlier split left. Throws InputError unless it may go.
std::vector<fs::path> earlier_files(const SplitRequest& request, const RecordingInfo& info) {
    std::vector<fs::path> files;
    std::error_code error;
    for (fs::directory_iterator entry(request.folder, error); !error && entry != end(entry); entry.increment(error))
        if (const fs::path& path = entry->path(); is_name_of_split(path)) {
            check_is_no_input(path, info.files);
            const std::string start = File(path).text(0, 256);
            if (start.find("# Written by Ozma") == std::string::npos && !start.starts_with("ozma samples"))
                throw InputError(path, "would be replaced; rename it, or choose another folder with -o");
            files.push_back(path);
        }
    if (!files.empty() && !request.job->overwrite)
        throw InputError(request.folder,
                         "holds an earlier split; give --overwrite to replace it, or choose another folder with -o");
    return files;
}

// No file takes its name until all are on disk, so a full disk leaves no part of a split, and spares the earlier one.
using Drafts = std::deque<DraftFile>;

void draft_text(const fs::path& path, std::string_view text, Drafts& drafts) {
    DraftFile& file = drafts.emplace_back(path, DeadDrafts::are_gone);
    file.write(text);
    if (text.starts_with("#!"))
        permissions(file.draft_path(), fs::perms::owner_exec | fs::perms::group_exec, fs::perm_options::add);
    file.finish();
}

void replace(std::span<const fs::path> earlier, Drafts& drafts) {
    const auto held = hold_interrupts();
    for (const fs::path& path : earlier)
        fs::remove(path);
    std::ranges::for_each(drafts, &DraftFile::publish);
}

struct Sizes {
    std::uint64_t all = 0;
    std::uint64_t largest = 0;
    std::size_t idle = 0;
};

Sizes draft_units(const SplitRequest& request, const Recording& recording, const SearchPlan& plan, UnitFile unit,
                  Drafts& drafts, const Observer& observer) {
    Sizes sizes;
    for (Part& part = unit.label.part; part.index < part.count; ++part.index) {
        const Extents extents = plan.extents_of(part);
        const std::uint64_t bytes = extents.bytes();
        sizes = {sizes.all + bytes, std::max(sizes.largest, bytes), sizes.idle + (bytes == 0 ? 1 : 0)};
        if (request.pack) {
            DraftFile& samples =
                drafts.emplace_back(request.folder / (unit.label.name() + ".samples"), DeadDrafts::are_gone);
            unit.samples_checksum = pack_samples(recording, extents, unit.label,
                                                 [&](std::span<const std::byte> block) { samples.write(block); });
            samples.finish();
        }
        draft_text(request.folder / (unit.label.name() + ".yaml"), unit.yaml(), drafts);
        observer.progress(to_double(part.index + 1) / to_double(part.count));
    }
    return sizes;
}

void split_job(const SplitRequest& request) {
    const JobSettings& asked = *request.job;
    if (request.units == 0 || request.folder.empty())
        throw InputError("give the number of units with --units N, and a folder for them with -o DIR");
    if (std::ranges::any_of(asked.input.files, is_pipe))
        throw InputError("the job reads a pipe, which cannot be split; save the recording to a file");
    ProgressDisplay progress;
    const Observer observer = progress.observer(asked.quiet);
    ResultFolder folder(request.folder);
    folder.claim();
    const Input input(asked, folder.nearest_folder(), observer);
    Recording& recording = input.recording();
    RecordingInfo& info = recording.info;
    report_opening(info, observer);
    const JobSettings job = resolved(asked, search_axes(info, asked.search));
    const std::vector<fs::path> earlier = earlier_files(request, info);
    folder.check_writable();
    if (request.slurm && !job.output.empty())
        ResultFolder(job.output).check_writable();
    report_settings(asked.search, job.search, observer);
    const SearchPlan plan(recording, job.search, observer);
    plan.announce(observer);
    if (info.spectra)
        info.spectra->noise = plan.noise();

    const UnitFile first = UnitFile::of(job, fingerprint(info), request.units);
    for (const std::string_view name : {std::string_view("unit-"), std::string_view(whole_job_name)})
        remove_dead_drafts(request.folder, name);
    for (const std::string_view name : slurm_script_names)
        remove_dead_drafts(request.folder, name);
    Drafts drafts;
    draft_text(request.folder / whole_job_name, job_yaml(job), drafts);
    observer.progress(0);
    const Sizes sizes = draft_units(request, recording, plan, first, drafts, observer);
    progress.clear();
    const fs::path merged = job.output.empty() ? "merged" : job.output;
    // The results of an earlier split into the same folder are then never taken for this one's.
    const std::uint32_t results_id = checksum(change_times(info), first.label.job_id);
    if (request.slurm)
        for (const auto& [name, text] :
             slurm_scripts(request.units, results_id, fs::read_symlink("/proc/self/exe"), merged))
            draft_text(request.folder / name, text, drafts);
    replace(earlier, drafts);

    if (sizes.idle > 0)
        observer.warning(fmt::format("the job has work for only {} of the units", request.units - sizes.idle));
    if (job.quiet)
        return;
    fmt::print(
        "Cut job {:08x} by {} into {} in {}.\nEach {} up to {}; together, {:.3g} times what the whole job reads.\n",
        first.label.job_id, plan.cut_by(request.units), counted(request.units, "unit"), printable(request.folder),
        request.pack ? "carries" : "reads", with_prefix(to_double(sizes.largest), "B", 3),
        to_double(sizes.all) / to_double(plan.extents_of({}).bytes()));
    if (request.slurm)
        fmt::print("Submit them with {}. The result goes to {}.\n", printable(request.folder / slurm_script_names[0]),
                   printable(request.folder / merged));
}

} // namespace

Command split_command() {
    const auto request = std::make_shared<SplitRequest>();
    std::vector<Argument> arguments{
        {{"units", Form::value, "N", "How many to cut it into"},
         [request](const Words& words) { request->units = parse_count(words[0], 1, most_units); }},
        {{"output", Form::value, "DIR", "The folder for the units", 'o'},
         [request](const Words& words) { request->folder = words[0]; }},
        flag_argument("pack", "Give each unit a copy of its own samples, for machines without the recording",
                      request->pack),
        flag_argument("slurm", "Also write submit.sh, which runs the units and their merge under Slurm",
                      request->slurm)};
    std::ranges::move(job_file_arguments(request->job, all_roles.without({Role::output, Role::report, Role::resuming})),
                      std::back_inserter(arguments));
    return {"split", "Cut a job into units, for a cluster or for volunteers; options override its keys",
            "# For Slurm; units/submit.sh then submits them:\n"
            "ozma split job.yaml --units 100 --slurm -o units\n"
            "# For machines that cannot see the recording:\n"
            "ozma split job.yaml --units 1000 --pack -o units",
            needing({"units", "output"}, arguments), [request] { split_job(*request); }};
}

} // namespace ozma
