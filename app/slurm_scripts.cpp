#include "app/slurm_scripts.hpp"

#include "app/shell_word.hpp"

namespace ozma {
namespace {

constexpr std::string_view submit_script = R"sh(#!/usr/bin/env bash
# Written by Ozma: submits the units that have no result yet, and a merge that waits for them.
#
#   ./submit.sh [SBATCH OPTION...]      such as --partition=gpu --gres=gpu:1 --time=1:00:00
#
# $OZMA is the program on the nodes, $OZMA_OPTIONS go to the workers, and $OZMA_AT_ONCE limits how many run at a time.
set -euo pipefail
cd "$(dirname "$0")"
units={units}
results={results}
array_size=1000 # Slurm's usual limit

if [ -s submitted ] && squeue --noheader --format=%F --me | grep -Fx -f submitted >/dev/null; then
    echo "The last submission is still in the queue. Wait for it, or: scancel $(xargs <submitted)" >&2
    exit 2
fi
mkdir -p logs
: >submitted
left=0
for ((first = 0; first < units; first += array_size)); do
    list=
    for ((unit = first; unit < units && unit < first + array_size; unit++)); do
        printf -v name 'unit-%04d' "$unit"
        [ -e "$results/$name/candidates.csv" ] && continue
        list+=,$((unit - first))
        left=$((left + 1))
    done
    [ -n "$list" ] || continue
    id=$(sbatch --parsable "$@" --array="${{list#,}}${{OZMA_AT_ONCE:+%$OZMA_AT_ONCE}}" unit.sbatch "$first")
    echo "${{id%%;*}}" >>submitted
done
arrays=$(paste -s -d : submitted)
id=$(sbatch --parsable "$@" ${{arrays:+"--dependency=afterok:$arrays"}} --kill-on-invalid-dep=yes merge.sbatch)
echo "Submitted $left of $units units${{arrays:+ as job $arrays}}, and their merge as job ${{id%%;*}}."
)sh";

constexpr std::string_view unit_script = R"sh(#!/usr/bin/env bash
#SBATCH --job-name=ozma-unit
#SBATCH --output=logs/unit-%A-%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
# Written by Ozma: runs one unit, from its checkpoint if it has one. submit.sh submits it.
set -euo pipefail
program={program}
printf -v name 'unit-%04d' $((${{1:-0}} + SLURM_ARRAY_TASK_ID))
read -ra options <<<"${{OZMA_OPTIONS:-}}"
exec "${{OZMA:-$program}}" worker "$name.yaml" -o "{results}/$name" "${{options[@]}}"
)sh";

constexpr std::string_view merge_script = R"sh(#!/usr/bin/env bash
#SBATCH --job-name=ozma-merge
#SBATCH --output=logs/merge-%j.log
# Written by Ozma: merges the units' results. submit.sh submits it.
set -euo pipefail
program={program}
exec "${{OZMA:-$program}}" merge {results} --resume -o {output}
)sh";

} // namespace

std::map<std::string, std::string> slurm_scripts(const UnitLabel& job, const std::filesystem::path& program,
                                                 const std::filesystem::path& output) {
    // The results of an earlier split into the same folder are then never taken for this one's.
    const std::string results = fmt::format("results-{:08x}", job.job_id);
    const auto filled = [&](std::string_view script) {
        return fmt::format(fmt::runtime(script), fmt::arg("units", job.part.count), fmt::arg("results", results),
                           fmt::arg("program", shell_word(program.string())),
                           fmt::arg("output", shell_word(output.string())));
    };
    return {{slurm_script_names[0], filled(submit_script)},
            {slurm_script_names[1], filled(unit_script)},
            {slurm_script_names[2], filled(merge_script)}};
}

} // namespace ozma
