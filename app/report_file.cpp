#include "app/report_file.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/output/report/html.hpp"
#include "pipeline/result/picture.hpp"
#include "pipeline/storage/draft_file.hpp"

#include <fmt/core.h>

namespace ozma {

std::vector<Argument> ReportFile::arguments() {
    return {{{"pictures", Form::value, "N", fmt::format("How many get a picture (default: {})", default_pictures)},
             [this](const Words& words) { pictures = parse_count(words[0], 0, most_pictures); }},
            flag_argument("overwrite", "Replace a file that is not an earlier report", overwrite)};
}

void ReportFile::check(std::span<const std::filesystem::path> inputs) const {
    check_output_file(path, overwrite || report::is_own_page(path), inputs);
}

void ReportFile::write(std::string_view html) const {
    DraftFile draft(path);
    draft.write(html);
    draft.finish();
    draft.publish();
}

} // namespace ozma
