#include "workflow/json_stream.hpp"

#include <sstream>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/json_check.hpp"
#include "common/base/text.hpp"

namespace nodeslot {
namespace {

constexpr size_t kMaxBytes = 256 << 20;
// Walking and writing a value recurse.
constexpr int kMaxDepth = 1000;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

size_t lines_in(std::string_view text) {
  return static_cast<size_t>(std::count(text.begin(), text.end(), '\n'));
}

// The refused value is at `start` in `text`, on `line`.
[[noreturn]] void refuse_value(const JsonCheck& check, std::string_view name, std::string_view text,
                               size_t start, size_t line) {
  if (check.too_deep()) fail("{}:{}: nested deeper than {} levels", name, line, kMaxDepth);
  if (contains(text.substr(0, 4), '\0')) fail("{} looks like UTF-16; save it as UTF-8", name);
  // The parser's own line and column count from the value's start.
  std::string_view cause = check.error;
  take_until(cause, cause.find("parse error") == std::string_view::npos ? ']' : ':');
  fail("{}:{}: not valid JSON:{}", name, line + lines_in(text.substr(start, check.bytes_read - 1)),
       printable(cause.substr(0, 200)));
}

}  // namespace

void read_json_values(const std::string& file,
                      const std::function<void(Json&, size_t line)>& visit) {
  const std::string name = file == "-" ? "stdin" : printable(file);
  std::istringstream stream(file == "-" ? read_all(STDIN_FILENO, name, kMaxBytes)
                                        : read_file(file, kMaxBytes));
  const std::string_view text = stream.view();
  size_t done = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  if (trim(text.substr(done)).empty()) fail("{} is empty; expected JSON or JSON Lines", name);

  for (size_t line = 1;;) {
    const size_t start = text.find_first_not_of(" \t\r\n", done);
    if (start == std::string_view::npos) return;
    line += lines_in(text.substr(done, start - done));
    // When not strict, the parser leaves the stream at the value's end.
    stream.seekg(static_cast<std::streamoff>(start));
    JsonCheck check(kMaxDepth);
    if (!Json::sax_parse(stream, &check, Json::input_format_t::json, /*strict=*/false))
      refuse_value(check, name, text, start, line);
    done = stream.eof() ? text.size() : static_cast<size_t>(stream.tellg());
    const std::string_view source = text.substr(start, done - start);
    Json value = Json::parse(source, nullptr, /*allow_exceptions=*/false);
    // A bare number ends only at the next byte, which may be a stray one.
    if (value.is_discarded()) fail("{}:{}: not valid JSON: {}", name, line, quote(source));
    visit(value, line);
    line += lines_in(source);
  }
}

}  // namespace nodeslot
