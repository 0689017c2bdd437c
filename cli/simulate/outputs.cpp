#include "cli/simulate/outputs.hpp"

#include <filesystem>
#include <fstream>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/io/table.hpp"

namespace nodeslot {
namespace {

// A terminal or a pipe loses nothing by being named twice.
bool is_same_stored_file(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (a.empty() || b.empty()) return false;
  if (fs::exists(a, error)) return fs::is_regular_file(a, error) && fs::equivalent(a, b, error);
  const auto full = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  return full(a) == full(b) && !error;
}

// Not replace_file(): the path may be a link, a pipe or /dev/stdout.
void write_in_place(const std::string& path, const std::function<void(std::ostream&)>& write) {
  std::ofstream file(path);
  if (file) write(file);
  if (file) file.close();
  if (!file) fail_with_errno("write", path);
}

// A trace that --jobs wrote has the column already.
size_t column_for(std::string_view name, Strings& header) {
  const auto column = static_cast<size_t>(
      std::ranges::find_if(header,
                           [&](const std::string& one) { return equal_ignoring_case(one, name); }) -
      header.begin());
  if (column == header.size()) header.emplace_back(name);
  return column;
}

}  // namespace

void check_outputs(std::vector<FileOption> inputs, const std::vector<FileOption>& outputs) {
  for (const FileOption& output : outputs) {
    for (const FileOption& input : inputs) {
      if (!is_same_stored_file(output.path, input.path)) continue;
      fail("{} {} would overwrite the file of {}; name another", output.flag,
           printable(output.path), input.flag);
    }
    inputs.push_back(output);
  }
}

void write_output(const std::string& path, std::string_view text) {
  write_in_place(path, [&](std::ostream& file) { file << text; });
}

void write_jobs(const std::string& path, const Trace& trace, std::span<const JobResult> results) {
  constexpr std::array kOutcomes = {"ok", "timed-out", "skipped"};
  Table line{trace.header};
  Strings& cells = line.header;
  const size_t start = column_for("start", cells);
  const size_t outcome = column_for("outcome", cells);
  write_in_place(path, [&](std::ostream& file) {
    file << line.csv();
    for (size_t i = 0; i < results.size() && file; ++i) {
      std::string_view rest = trace.rows[i];
      for (std::string& cell : cells) cell = take_until(rest, '\0');
      cells[start] = results[i].start != kNever ? std::to_string(results[i].start) : "";
      cells[outcome] = kOutcomes.at(static_cast<size_t>(results[i].outcome));
      file << line.csv();
    }
  });
}

}  // namespace nodeslot
