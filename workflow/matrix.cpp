#include <set>

#include "common/base/error.hpp"
#include "workflow/actions.hpp"
#include "workflow/job_size.hpp"
#include "workflow/priority.hpp"

namespace nodeslot {
namespace {

constexpr size_t kMaxErrorsShown = 50;

// Holding every value at once would take memory in proportion to the input.
constexpr size_t kBatch = 4096;

void find_config_files(const Json& value, Strings& found) {
  if (value.is_structured()) {
    for (const Json& child : value) find_config_files(child, found);
  } else if (value.is_string()) {
    std::string_view setting = value.get_ref<const std::string&>();
    if (take_until(setting, '=') == "CONFIG_FILE") found.emplace_back(setting);
  }
}

class Annotator {
 public:
  Annotator(const SizingOptions& sizing, const PriorityOptions& priority)
      : sizer_(sizing), auditing_(sizing.audit) {
    if (!priority.policy.empty()) scorer_.emplace(priority);
  }

  void take(Json& value, size_t line) {
    batch_.emplace_back(std::move(value), line);
    if (batch_.size() == kBatch) flush();
  }

  void finish() {
    flush();
    report_warning(join(warnings_, "\n"));
    if (errors_.size() > kMaxErrorsShown) {
      errors_[kMaxErrorsShown] = fmt::format("and {} more", errors_.size() - kMaxErrorsShown);
      errors_.resize(kMaxErrorsShown + 1);
    }
    if (!errors_.empty()) throw Error(join(errors_, "\n"));
    fmt::print("{}", auditing_ ? audit_.aligned() : output_);
  }

 private:
  void flush() {
    Strings config_files;
    for (const auto& [value, line] : batch_) find_config_files(value, config_files);
    sizer_.recipes().preload(config_files);
    for (auto& [value, line] : batch_) {
      line_ = line;
      walk(value);
      if (!auditing_) output_.append(value.dump()) += '\n';
    }
    batch_.clear();
  }

  void walk(Json& value) {
    if (is_row(value)) annotate(value);
    if (!value.is_structured()) return;
    const size_t length = path_.size();
    size_t index = 0;
    for (auto item = value.begin(); item != value.end(); ++item, ++index) {
      if (!item->is_structured()) continue;
      path_ += value.is_array() ? fmt::format("[{}]", index) : "." + item.key();
      walk(*item);
      path_.resize(length);
    }
  }

  // Such as "row 3 (line 1 .include[2], dsr1_8k1k)".
  [[nodiscard]] std::string name_of(const Json& row) const {
    const std::string title = text_of(row, row.contains("exp-name") ? "exp-name" : "runner");
    return printable(fmt::format("row {} (line {}{}{}, {})", rows_, line_, path_.empty() ? "" : " ",
                                 path_, title));
  }

  void annotate(Json& row) {
    ++rows_;
    try {
      const JobSpec spec = spec_of_row(row);
      const JobSize size = sizer_.size(spec);
      if (!size.warning.empty()) warnings_.insert(size.warning);
      if (auditing_) audit_.rows.push_back(audit_row(name_of(row), size));
      if (!spec.node_count.text) row["node-count"] = size.nodes;
      if (scorer_) row["priority"] = scorer_->score(row, size.nodes);
    } catch (const Error& error) {
      errors_.push_back(fmt::format("{}: {}", name_of(row), error.what()));
    }
  }

  Sizer sizer_;
  std::optional<Scorer> scorer_;
  bool auditing_;
  std::vector<std::pair<Json, size_t>> batch_;
  size_t line_ = 0;
  size_t rows_ = 0;
  std::string path_;
  std::string output_;
  Table audit_ = audit_table();
  std::set<std::string> warnings_;
  Strings errors_;
};

}  // namespace

int run_matrix(const std::string& file, const SizingOptions& sizing,
               const PriorityOptions& priority) {
  Annotator annotator(sizing, priority);
  read_json_values(file, [&](Json& value, size_t line) { annotator.take(value, line); });
  annotator.finish();
  return 0;
}

}  // namespace nodeslot
