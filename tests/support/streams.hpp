// Feeding live sources, and comparing what comes out with a file.
#pragma once

#include "pipeline/input/live/descriptor.hpp"
#include "pipeline/input/live/live_input.hpp"

#include <atomic>
#include <thread>

namespace ozma::test {

/// All of a recording, by channel group. Lost bytes are zero.
struct Contents {
    std::vector<std::string> bytes;
    std::vector<std::vector<std::pair<std::size_t, std::size_t>>> gaps; ///< in order, and joined where they touch

    void append(const Recording& recording);
    bool operator==(const Contents&) const = default;
};

Contents contents_of(const Recording& recording);

/// Checks all that decides a search's result, but for the length and the start time.
void check_same_kind(const RecordingInfo& found, const RecordingInfo& wanted);

/// Stands still until it is moved.
class HandClock {
public:
    static constexpr UtcTime start{std::chrono::seconds(1'800'000'000)};

    void set(double seconds) { seconds_ = seconds; }
    [[nodiscard]] ReadClock reader() const;

private:
    std::atomic<double> seconds_ = 0;
};

std::unique_ptr<LiveInput> open_live(InputSettings settings, const std::filesystem::path& source,
                                     const ReadClock& clock = read_system_clock, const RadioSettings& radio = {});

/// The test stops if so many samples do not come.
LiveInput::Arrived await(LiveInput& input, std::uint64_t end);

/// Starts the input, and reads it to its end as a search would. The ring's size is a multiple of 8.
Contents drain(LiveInput& input, std::uint64_t ring_samples);

/// A pipe of this process.
class Feeder {
public:
    Feeder();
    /// Writes these bytes from another thread, in pieces of random sizes, and then closes the pipe.
    Feeder(std::string bytes, std::size_t longest_piece);

    /// Of the end to read.
    [[nodiscard]] std::filesystem::path path() const;
    void write(std::string_view bytes, const std::stop_token& stop = {}) const;
    /// Returns once the reader has taken all that was written.
    void wait_until_read() const;
    void close() { input_.reset(); }

private:
    std::optional<Descriptor> output_;
    std::optional<Descriptor> input_;
    std::jthread writer_;
};

/// Sends datagrams on loopback, to a port that it keeps other tests from taking.
class UdpFeeder {
public:
    /// `host` is 127.0.0.2 or [::1].
    explicit UdpFeeder(const std::string& host = "127.0.0.2");

    [[nodiscard]] const std::string& address() const { return address_; }
    /// Waits for the receiver to be there, and never sends more than its buffer holds. Throws if it never reads.
    void send(std::span<const std::string> datagrams) const;
    /// Returns once the receiver has taken all that was sent.
    void wait_until_read() const;

private:
    Descriptor reservation_;
    unsigned port_;
    std::string address_;
    Descriptor socket_;
};

/// The name of a radio that plays a file; see test_radio.cpp for the `arguments`. SoapySDR finds its module in this
/// process and its children. Empty, with a note that the test is skipped, in a build without SoapySDR.
std::string test_radio(const std::filesystem::path& file, const std::string& arguments = "");

} // namespace ozma::test
