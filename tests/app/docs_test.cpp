// The manual's pages, against the program and each other.
#include "config/job_file.hpp"
#include "config/options.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"

#include <set>

namespace ozma::test {
namespace {

const std::filesystem::path manual_folder = OZMA_SOURCE_DIR "/docs";

// What lies between each `start` and the next `end`.
Words texts_between(const std::string& text, const std::string& start, const std::string& end) {
    Words found;
    for (std::size_t at = text.find(start); at != std::string::npos; at = text.find(start, at)) {
        at += start.size();
        found.push_back(text.substr(at, text.find(end, at) - at));
    }
    return found;
}

std::set<std::string> anchors_of(const std::filesystem::path& page) {
    std::set<std::string> anchors;
    for (const std::string& heading : texts_between(read_file(page), "\n##", "\n")) {
        std::string anchor = replaced(lower_case(trimmed(heading, "# ")), " ", "-");
        std::erase_if(anchor, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; });
        anchors.insert(anchor);
    }
    return anchors;
}

TEST_CASE("the job reference has every key and no other, each with an example that sets it") {
    const std::string page = read_file(manual_folder / "jobs.md");
    std::multiset<std::string> listed;
    std::string examples;
    for (const std::string& row : texts_between(page.substr(page.find("\n| Key |")), "\n| `", "\n")) {
        const std::vector<std::string_view> cells = split(row, '|');
        const std::string& key = *listed.emplace(trimmed(cells.at(0), "`"));
        examples.append(key).append(": ").append(trimmed(cells.at(1), "`")).append("\n");
    }
    const JobSettings job = parse_job(examples, "jobs.md");
    std::multiset<std::string> keys;
    for (const JobOption& option : job_options()) {
        INFO(option.key());
        keys.insert(option.key());
        CHECK(option.get(job) != option.get(JobSettings{}));
    }
    CHECK(listed == keys);
}

TEST_CASE("the first search prints the table that the manual shows") {
    const Words blocks = texts_between(read_file(manual_folder / "first-search.md"), "\n\n```", "\n```");
    const Scratch scratch;
    std::string printed;
    for (const std::string& line : texts_between(blocks.at(0), "\nozma ", "\n"))
        printed = run_ozma(scratch, line).out;
    CHECK_CONTAINS(blocks.at(1), "spike");
    CHECK_CONTAINS(printed, blocks.at(1));
}

TEST_CASE("the manual's links lead to its pages and their headings") {
    std::vector<std::filesystem::path> pages{OZMA_SOURCE_DIR "/README.md"};
    for (const auto& entry : std::filesystem::directory_iterator(manual_folder))
        if (entry.path().extension() == ".md")
            pages.push_back(entry.path());
    for (const std::filesystem::path& page : pages)
        for (const std::string& link : texts_between(read_file(page), "](", ")")) {
            if (link.find("://") != std::string::npos)
                continue;
            INFO(page.filename() << " links to " << link);
            const std::vector<std::string_view> parts = split(link, '#');
            const std::filesystem::path target = parts[0].empty() ? page : page.parent_path() / parts[0];
            CHECK((exists(target) && (parts.size() == 1 || anchors_of(target).contains(std::string(parts[1])))));
        }
}

} // namespace
} // namespace ozma::test
