#include "workflow/json_stream.hpp"

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace nodeslot {
namespace {

constexpr size_t kMaxBytes = 256 << 20;
// Walking and writing a value recurse.
constexpr int kMaxDepth = 1000;

// The length of the first value, found by its brackets, so that a single parse does for each.
size_t first_value_length(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxDepth) fail("nested deeper than {} levels", kMaxDepth);
    } else if (((c == ']' || c == '}') && --depth == 0) || (c == '\n' && depth == 0)) {
      return i + 1;
    }
  }
  return text.size();
}

size_t lines_in(std::string_view text) {
  return static_cast<size_t>(std::count(text.begin(), text.end(), '\n'));
}

}  // namespace

void read_json_values(const std::string& file,
                      const std::function<void(Json&, size_t line)>& visit) {
  const std::string name = file == "-" ? "stdin" : printable(file);
  const std::string text =
      file == "-" ? read_all(STDIN_FILENO, name, kMaxBytes) : read_file(file, kMaxBytes);
  std::string_view rest = text;
  if (contains(rest.substr(0, 4), '\0')) fail("{} looks like UTF-16; save it as UTF-8", name);
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  if (trim(rest).empty()) fail("{} is empty; expected JSON or JSON Lines", name);

  for (size_t line = 1;;) {
    const size_t start = rest.find_first_not_of(" \t\r\n");
    if (start == std::string_view::npos) return;
    line += lines_in(rest.substr(0, start));
    rest.remove_prefix(start);
    std::string_view source;
    Json value;
    try {
      source = rest.substr(0, first_value_length(rest));
      value = Json::parse(source);
    } catch (const Json::parse_error& error) {
      const std::string_view cause = error.what();
      fail("{}:{}: not valid JSON{}", name, line + lines_in(source.substr(0, error.byte - 1)),
           printable(cause.substr(std::min(cause.find(": "), cause.size()), 200)));
    } catch (const std::exception& error) {
      fail("{}:{}: {}", name, line, error.what());
    }
    visit(value, line);
    line += lines_in(source);
    rest.remove_prefix(source.size());
  }
}

}  // namespace nodeslot
