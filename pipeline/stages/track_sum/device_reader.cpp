#include "pipeline/stages/track_sum/device_reader.hpp"

#include <map>

namespace ozma::drift {
namespace {

constexpr std::size_t cut_items = 32;       // that copy one run of cells
constexpr std::size_t most_run_cells = 512; // a longer row is cut in several runs
constexpr std::size_t most_answer_floats = cut_batch_bytes / sizeof(float);
constexpr std::size_t most_runs = most_answer_floats / 16;
constexpr std::size_t usual_table_bytes = most_runs * sizeof(cl_uint4);
constexpr std::size_t group_teeth = 16;

// These three are as in sums.cl.
struct SummedTrack {
    cl_long start;
    cl_long slope;
    cl_ulong kept_bits;
    cl_uint origin;
    cl_uint first_line;
    cl_uint rows;
    cl_uint first_noise;
    float box;
    cl_uint unused = 0;
};

struct DeviceComb {
    SummedTrack first_tooth;
    cl_long spacing;
    cl_uint teeth;
    cl_uint place;
};

struct DeviceClimb {
    SummedTrack from;
    cl_long step;
    cl_long slope_step;
    cl_int coarsest_steps;
    cl_int reach;
    cl_int least_tilt;
    cl_int most_tilt;
};

// Some entries, followed by the noise of their rows. Most tracks have the same noise, which is listed once.
template <typename Entry>
class SumTable {
public:
    SumTable(const DeviceCells& cells, std::size_t entries) : cells_(cells), bytes_(entries * sizeof(Entry)) {}

    SummedTrack describe(std::size_t chirp, std::size_t first_row, std::span<const RowNoise> noise,
                         const FixedTrack& track, double box) {
        const auto [known, is_new] =
            places_.try_emplace({noise.data(), noise.size()}, bytes_.size() / sizeof(RowNoise));
        if (is_new)
            bytes_.insert(bytes_.end(), std::as_bytes(noise).begin(), std::as_bytes(noise).end());
        return {track.start + track.slope * static_cast<cl_long>(first_row),
                track.slope,
                static_cast<cl_ulong>(-track.grain),
                cells_.index_of(track.origin),
                as_uint(chirp * cells_.plan.rows + first_row),
                as_uint(noise.size()),
                as_uint(known->second),
                static_cast<float>(box)};
    }

    void add(const Entry& entry) { std::memcpy(&bytes_[added_++ * sizeof entry], &entry, sizeof entry); }
    [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

private:
    const DeviceCells& cells_;
    std::vector<std::byte> bytes_;
    std::size_t added_ = 0;
    std::map<std::pair<const RowNoise*, std::size_t>, std::size_t> places_;
};

} // namespace

DeviceReader::DeviceReader(DeviceCells& cells)
    : cells_(cells), cut_(cells.program, "cut"), sum_combs_(cells.program, "sum_combs"),
      climb_tracks_(cells.program, "climb_tracks"),
      lanczos_weights_(
          cells.device.make_buffer(std::vector(lanczos_weights.begin(), lanczos_weights.end()), CL_MEM_READ_ONLY)) {}

void DeviceReader::define(fft::Definitions& definitions) {
    definitions.add("CUT_ITEMS", cut_items);
    definitions.add("PHASES", column_phases);
    definitions.add("TAPS", lanczos_taps);
    definitions.add("TEETH", group_teeth);
    definitions.add("MOST_ITEMS", most_plain_group_items);
}

std::uint64_t DeviceReader::memory_bytes() {
    return std::tuple_size_v<decltype(desks_)> * (cut_batch_bytes + usual_table_bytes);
}

template <typename Launch>
void DeviceReader::ask(std::span<const std::byte> table, std::size_t floats, std::vector<float>& answer,
                       Launch launch) {
    if (floats == 0)
        return;
    Desk& desk = desks_.at(questions_++ % desks_.size());
    const std::lock_guard lock(desk.mutex);
    TwinBuffer<std::byte>& question = desk.table.with_room(cells_, std::max(table.size(), usual_table_bytes));
    TwinBuffer<float>& own = desk.answer.with_room(cells_, std::max(floats, most_answer_floats));
    std::ranges::copy(table, question.on_host().begin());
    cells_.run([&] {
        question.upload(table.size());
        launch(question.on_device(), own.on_device());
        own.download(floats);
    });
    const std::span<const float> values = own.on_host().first(floats);
    answer.insert(answer.end(), values.begin(), values.end());
}

std::vector<float> DeviceReader::ask_for_sums(cl::Kernel& kernel, std::span<const std::byte> table, std::size_t floats,
                                              std::array<std::size_t, 2> groups) {
    std::vector<float> answer;
    ask(table, floats, answer, [&](const cl::Buffer& question, const cl::Buffer& sums) {
        cells_.set_arguments(kernel, lanczos_weights_, static_cast<float>(cells_.plan.bins_per_value), question, sums);
        launch_groups(cells_.queue, kernel, groups[0], groups[1]);
    });
    return answer;
}

void DeviceReader::cut(std::span<const Cut> cuts, std::vector<float>& cells) {
    std::vector<cl_uint4> runs;
    std::size_t floats = 0;
    const auto fetch = [&] {
        ask(std::as_bytes(std::span(runs)), std::exchange(floats, 0), cells,
            [&](const cl::Buffer& table, const cl::Buffer& answer) {
                cells_.set_arguments(cut_, table, as_uint(runs.size()), answer);
                launch_along(cells_.queue, cut_, runs.size() * cut_items);
            });
        runs.clear();
    };
    for (const Cut& next : cuts)
        for (std::size_t row = 0; row < next.firsts.size(); ++row)
            for (std::size_t done = 0; done < next.width; done += most_run_cells) {
                const std::size_t count = std::min(most_run_cells, next.width - done);
                if (floats + count > most_answer_floats || runs.size() == most_runs)
                    fetch();
                runs.push_back(
                    {{as_uint(next.chirp * cells_.plan.rows + next.first_row + row),
                      cells_.index_of(next.firsts[row] + static_cast<Column>(done)), as_uint(count), as_uint(floats)}});
                floats += count;
            }
    fetch();
}

std::vector<std::vector<PowerSum>> DeviceReader::sum(std::span<const Comb> combs) {
    SumTable<DeviceComb> table(cells_, combs.size());
    std::size_t teeth = 0;
    std::size_t most_teeth = 0;
    for (const Comb& comb : combs) {
        const double box = comb.width == 0 ? 1 : cells_.plan.stored() ? to_whole_phases(comb.width) : 0;
        table.add({table.describe(comb.chirp, comb.first_row, comb.noise, comb.first_tooth(), box),
                   to_fixed(to_whole_phases(comb.spacing)), as_uint(comb.teeth), as_uint(teeth)});
        teeth += comb.teeth;
        most_teeth = std::max(most_teeth, comb.teeth);
    }
    const std::vector<float> answer =
        ask_for_sums(sum_combs_, table.bytes(), 3 * teeth, {fft::divide_up(most_teeth, group_teeth), combs.size()});
    std::vector<std::vector<PowerSum>> all;
    auto next = answer.begin();
    for (const Comb& comb : combs)
        for (PowerSum& tooth : all.emplace_back(comb.teeth)) {
            tooth = {next[0], next[1], next[2]};
            next += 3;
        }
    return all;
}

std::vector<Summit> DeviceReader::climb(std::span<const WindowClimb> climbs) {
    constexpr std::size_t summit_floats = 5;
    const bool is_boxed = cells_.plan.stored();
    SumTable<DeviceClimb> table(cells_, climbs.size());
    for (const auto& [chirp, noise, cell, climb] : climbs)
        table.add({table.describe(chirp, 0, noise, FixedTrack(climb.from, is_boxed ? 0 : 1.0 / column_phases),
                                  is_boxed ? cell : 0),
                   to_fixed(climb.step), to_fixed(climb.slope_step), climb.coarsest_steps, climb.reach,
                   climb.least_tilt, climb.most_tilt});
    const std::vector<float> answer =
        ask_for_sums(climb_tracks_, table.bytes(), summit_floats * climbs.size(), {1, climbs.size()});
    std::vector<Summit> summits;
    for (const WindowClimb& asked : climbs) {
        const std::span own = std::span(answer).subspan(summit_floats * summits.size());
        if (!(std::abs(own[3]) + std::abs(own[4]) <= 2 * static_cast<float>(asked.climb.reach)))
            throw MismatchError("it fits a track beyond its reach");
        summits.push_back({{static_cast<int>(own[3]), static_cast<int>(own[4])}, {own[0], own[1], own[2]}});
    }
    return summits;
}

} // namespace ozma::drift
