#include "tests/support/catch.hpp"
#include "tests/support/stored_state.hpp"

#include <numeric>

namespace ozma::test {
namespace {

struct Event {
    double time = 0;
    std::optional<std::string> label{};
    std::vector<std::uint32_t> members{};

    void store(State& state) { state("time", time)("label", label)("members", members); }
    bool operator==(const Event&) const = default;
};

std::vector<Event> some_events() {
    std::vector<Event> events{
        {0.5, "first", {1, 2}}, {1.5}, {2.5, "", std::vector<std::uint32_t>(5000)}, {3.5, "ü", {7}}};
    std::iota(events[2].members.begin(), events[2].members.end(), 0);
    return events;
}

TEST_CASE("state is stored by column under its names, and read back in any order") {
    std::vector<Event> events = some_events();
    bool done = true;
    const StoredState stored([&](State& state) { state.group("pulse")("done", done)("events", events); });
    CHECK(stored.names() == std::vector<std::string>{"/pulse/done", "/pulse/events.count",
                                                     "/pulse/events.label.present", "/pulse/events.label.values.count",
                                                     "/pulse/events.label.values.utf8", "/pulse/events.members.count",
                                                     "/pulse/events.members.values", "/pulse/events.time"});

    std::vector<Event> read;
    bool read_done = false;
    const std::unique_ptr<State> state = stored.open();
    state->group("pulse")("events", read)("done", read_done);
    CHECK((read == events));
    CHECK(read_done);
    CHECK_FALSE(state->has_group("drift"));
}

TEST_CASE("state that is damaged, or claims more than it holds, is refused") {
    std::vector<Event> events = some_events();
    StoredState stored([&](State& state) { state("events", events); });
    const auto error = [&] { return error_of<InputError>([&] { (*stored.open())("events", events); }); };
    const std::string name = GENERATE("events.count", "events.members.count", "events.label.values.count");
    std::vector<std::byte> bytes = stored.bytes_of(name);
    bytes[6] = std::byte{1}; // far more than any memory holds
    stored.replace(name, bytes, GENERATE(false, true));
    CHECK_CONTAINS(error(), "is damaged");
}

} // namespace
} // namespace ozma::test
