#include "pipeline/stages/track_sum/device_reader.hpp"

namespace ozma::drift {
namespace {

constexpr std::size_t cut_items = 32;       // that copy one run of cells
constexpr std::size_t most_run_cells = 512; // a longer row is cut in several runs
// A work-item adds this many rows of a tooth. With all of them, a batch would wait on too few items.
constexpr std::size_t most_summed_rows = 48;
constexpr std::size_t most_answer_floats = cut_batch_bytes / sizeof(float);
constexpr std::size_t most_runs = most_answer_floats / 16;

} // namespace

DeviceReader::DeviceReader(DeviceCells& cells)
    : cells_(cells), cut_(cells.program, "cut"), sum_combs_(cells.program, "sum_combs"),
      lanczos_weights_(
          cells.device.make_buffer(std::vector(lanczos_weights.begin(), lanczos_weights.end()), CL_MEM_READ_ONLY)) {}

void DeviceReader::define(fft::Definitions& definitions) {
    definitions.add("CUT_ITEMS", cut_items);
    definitions.add("PHASES", column_phases);
    definitions.add("TAPS", lanczos_taps);
}

std::uint64_t DeviceReader::memory_bytes() {
    return std::tuple_size_v<decltype(desks_)> * (cut_batch_bytes + most_runs * sizeof(cl_uint4));
}

template <typename Launch, typename Take>
void DeviceReader::ask(std::span<const cl_uint4> table, std::size_t floats, Launch launch, Take take) {
    Desk& desk = desks_.at(questions_++ % desks_.size());
    const std::lock_guard lock(desk.mutex);
    TwinBuffer<cl_uint4>& question = desk.table.with_room(cells_, std::max(table.size(), most_runs));
    TwinBuffer<float>& answer = desk.answer.with_room(cells_, std::max(floats, most_answer_floats));
    std::ranges::copy(table, question.on_host().begin());
    cells_.run([&] {
        question.upload(table.size());
        launch(question.on_device(), answer.on_device());
        answer.download(floats);
    });
    take(std::span<const float>(answer.on_host().first(floats)));
}

std::vector<std::vector<float>> DeviceReader::cut(std::span<const Cut> cuts) {
    std::vector<std::vector<float>> all(cuts.size());
    std::vector<cl_uint4> runs;
    std::size_t floats = 0;
    std::size_t filled = 0; // cuts that have all their cells
    const auto size_of = [&](std::size_t index) { return cuts[index].firsts.size() * cuts[index].width; };
    const auto launch = [&](const cl::Buffer& table, const cl::Buffer& answer) {
        cells_.set_arguments(cut_, table, as_uint(runs.size()), answer);
        launch_along(cells_.queue, cut_, runs.size() * cut_items);
    };
    const auto take = [&](std::span<const float> answer) {
        while (!answer.empty()) {
            const std::span<const float> own =
                answer.first(std::min(answer.size(), size_of(filled) - all[filled].size()));
            all[filled].reserve(size_of(filled));
            all[filled].insert(all[filled].end(), own.begin(), own.end());
            answer = answer.subspan(own.size());
            filled += all[filled].size() == size_of(filled) ? 1U : 0U;
        }
        runs.clear();
        floats = 0;
    };
    for (const Cut& next : cuts)
        for (std::size_t row = 0; row < next.firsts.size(); ++row)
            for (std::size_t done = 0; done < next.width; done += most_run_cells) {
                const std::size_t count = std::min(most_run_cells, next.width - done);
                if (floats + count > most_answer_floats || runs.size() == most_runs)
                    ask(runs, floats, launch, take);
                runs.push_back(
                    {{as_uint(next.chirp * cells_.plan.rows + next.first_row + row),
                      cells_.index_of(next.firsts[row] + static_cast<Column>(done)), as_uint(count), as_uint(floats)}});
                floats += count;
            }
    if (!runs.empty())
        ask(runs, floats, launch, take);
    return all;
}

// The table has two entries for each work-group, and then one for each row of each comb. window.cl names their fields.
std::vector<std::vector<PowerSum>> DeviceReader::sum(std::span<const Comb> combs) {
    constexpr auto phases_in_column = static_cast<std::int64_t>(column_phases);
    const std::size_t group_teeth = plain_group_items(cells_.device);
    std::size_t groups = 0;
    for (const Comb& comb : combs)
        groups += fft::divide_up(comb.teeth, group_teeth) * fft::divide_up(comb.noise.size(), most_summed_rows);
    std::vector<cl_uint4> table(2 * groups);
    std::size_t entry = 0;
    std::size_t teeth = 0;
    for (const Comb& comb : combs) {
        const std::int64_t box = comb.width == 0 ? phases_in_column : cells_.plan.stored() ? to_phases(comb.width) : 0;
        for (std::size_t row = 0; row < comb.noise.size(); row += most_summed_rows, teeth += comb.teeth)
            for (std::size_t tooth = 0; tooth < comb.teeth; tooth += group_teeth) {
                table[entry++] = {{as_uint(comb.chirp * cells_.plan.rows + comb.first_row + row),
                                   as_uint(table.size() + row),
                                   as_uint(std::min(most_summed_rows, comb.noise.size() - row)), as_uint(teeth)}};
                table[entry++] = {
                    {as_uint(tooth), as_uint(comb.teeth), as_uint(to_phases(comb.spacing)), as_uint(box)}};
            }
        for (std::size_t index = 0; index < comb.noise.size(); ++index) {
            const std::int64_t place = comb.phases_at(index);
            const std::int64_t whole = round_down(place, phases_in_column);
            table.push_back(
                {{cells_.index_of(whole / phases_in_column), as_uint(place - whole),
                  std::bit_cast<cl_uint>(comb.noise[index].powers), std::bit_cast<cl_uint>(comb.noise[index].weight)}});
        }
    }

    std::vector<std::vector<PowerSum>> all;
    const auto launch = [&](const cl::Buffer& question, const cl::Buffer& answer) {
        cells_.set_arguments(sum_combs_, question, lanczos_weights_, static_cast<float>(cells_.plan.bins_per_value),
                             answer);
        launch_groups(cells_.queue, sum_combs_, groups);
    };
    if (groups > 0)
        ask(table, 3 * teeth, launch, [&](std::span<const float> answer) {
            for (const Comb& comb : combs) {
                all.emplace_back(comb.teeth);
                for (std::size_t row = 0; row < comb.noise.size(); row += most_summed_rows)
                    for (PowerSum& tooth : all.back()) {
                        tooth += {answer[0], answer[1], answer[2]};
                        answer = answer.subspan(3);
                    }
            }
        });
    return all;
}

} // namespace ozma::drift
