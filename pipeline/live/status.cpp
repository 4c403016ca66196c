#include "pipeline/live/status.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/input/file.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace ozma::live {
namespace {

using StatusJson = nlohmann::ordered_json;

constexpr int status_version = 1;

struct FaultCounter {
    std::string_view name;
    std::uint64_t StreamFaults::*count;
};

constexpr std::array<FaultCounter, 5> fault_counters{{{"lost packet", &StreamFaults::lost_packets},
                                                      {"late packet", &StreamFaults::late_packets},
                                                      {"repeated packet", &StreamFaults::repeated_packets},
                                                      {"foreign packet", &StreamFaults::foreign_packets},
                                                      {"overflow", &StreamFaults::overflows}}};

std::string key_of(const FaultCounter& counter) {
    return replaced(std::string(counter.name), " ", "_") + 's';
}

// Calls `field` with each number's key and place.
template <typename Signal, typename Field>
void each_number(Signal& signal, Field field) {
    field("subband", signal.subband);
    field("frequency_hz", signal.frequency_hz);
    field("drift_hz_per_s", signal.drift_hz_per_s);
    field("bandwidth_hz", signal.bandwidth_hz);
    field("excess_hz", signal.excess);
    field("lowest_hz", signal.swept_hz.low);
    field("highest_hz", signal.swept_hz.high);
    field("seen_from_s", signal.seen_s.low);
    field("seen_to_s", signal.seen_s.high);
    field("contrast", signal.contrast);
    field("clear_s", signal.clear_s);
    field("expires_s", signal.expires_s);
}

} // namespace

Status Status::read(const std::filesystem::path& path) try {
    const File file(path);
    const StatusJson root = StatusJson::parse(file.text(0, file.size()));
    if (root.at("version").get<int>() > status_version)
        throw InputError(path, "is from a later Ozma; upgrade to go on with it");
    Status status{.start = with_file_context(path, [&] { return parse_time(root.at("start").get<std::string>()); }),
                  .end_s = root.at("end_s"),
                  .received_s = root.at("received_s"),
                  .lost_s = root.at("lost_s")};
    for (const FaultCounter& counter : fault_counters)
        root.at(key_of(counter)).get_to(status.faults.*counter.count);
    for (const StatusJson& search : root.at("searches"))
        status.searches.push_back({search.at("name"), search.at("searched_s"), search.at("skipped_s")});
    for (const StatusJson& entry : root.at("lasting_signals")) {
        LastingSignal& signal =
            status.lasting.emplace_back(LastingSignal{entry.at("kind") == "drift" ? Kind::drift : Kind::line});
        each_number(signal, [&](const char* key, auto& value) { entry.at(key).get_to(value); });
    }
    return status;
} catch (const StatusJson::exception&) {
    throw InputError(path, "is damaged; choose another folder with -o");
}

std::string Status::json() const {
    StatusJson root{{"version", status_version},
                    {"running", is_running},
                    {"device", device},
                    {"start", format_time(start)},
                    {"end_s", end_s},
                    {"received_s", received_s},
                    {"lost_s", lost_s}};
    for (const FaultCounter& counter : fault_counters)
        root[key_of(counter)] = faults.*counter.count;
    root["candidates"] = candidates;
    root["searches"] = StatusJson::array();
    for (const SearchStatus& search : searches)
        root["searches"].push_back({{"name", search.name},
                                    {"searched_s", search.searched_s},
                                    {"skipped_s", search.skipped_s},
                                    {"load", search.load}});
    root["warnings"] = warnings;
    StatusJson& signals = root["lasting_signals"] = StatusJson::array();
    for (const LastingSignal& signal : lasting) {
        StatusJson& entry = signals.emplace_back(StatusJson{{"kind", name_of(kind_names, signal.kind)}});
        each_number(signal, [&](const char* key, const auto& value) { entry[key] = value; });
    }
    return root.dump(1, ' ', false, StatusJson::error_handler_t::replace) + '\n';
}

void Status::add(const StreamFaults& more) {
    for (const FaultCounter& counter : fault_counters)
        faults.*counter.count += more.*counter.count;
}

std::string Status::faults_text() const {
    std::vector<std::string> parts;
    for (const FaultCounter& counter : fault_counters)
        if (faults.*counter.count > 0)
            parts.push_back(counted(faults.*counter.count, counter.name));
    return fmt::to_string(fmt::join(parts, ", "));
}

} // namespace ozma::live
