#include <cmath>

#include "cli/simulate/comparison.hpp"
#include "common/base/duration.hpp"
#include "common/io/json_output.hpp"

namespace nodeslot {
namespace {

std::string ratio_cell(double planned, double plain) {
  return plain > 0 ? fmt::format("{:.2f}", planned / plain) : "-";
}

OutputJson figures_as_json(const Figures& figures) {
  OutputJson json;
  for (const TimeFigure& figure : kTimeFigures) {
    json[figure.key] = std::round(figures.*figure.value * 100) / 100;
  }
  json["utilisation"] = std::round(figures.utilisation * 1e4) / 1e4;
  return json;
}

OutputJson count_or_null(uint32_t count) {
  return count != UINT32_MAX ? OutputJson(count) : OutputJson();
}

}  // namespace

std::string comparisons_as_tables(const Comparisons& all) {
  std::string out = all.title() + "\n";
  for (const Comparison& one : all.by_cap) {
    Table table{{fmt::format("CAP {}, {} RUNS", one.cap, one.planned.runs), "NODESLOT", "PLAIN CAP",
                 "RATIO"}};
    for (const TimeFigure& figure : kTimeFigures) {
      const double planned = one.planned.*figure.value;
      const double plain = one.plain.*figure.value;
      table.rows.push_back({figure.label, format_duration(std::llround(planned)),
                            format_duration(std::llround(plain)), ratio_cell(planned, plain)});
    }
    table.rows.push_back({"utilisation", fmt::format("{:.0f}%", one.planned.utilisation * 100),
                          fmt::format("{:.0f}%", one.plain.utilisation * 100),
                          ratio_cell(one.planned.utilisation, one.plain.utilisation)});
    out += "\n" + table.aligned();
  }
  if (!all.notes.empty()) out += "\n";
  for (const std::string& note : all.notes) out += note + (note.ends_with('?') ? "\n" : ".\n");
  return out;
}

std::string comparisons_as_json(const Comparisons& all) {
  OutputJson results = OutputJson::array();
  for (const Comparison& one : all.by_cap) {
    results.push_back({{"max_nodes", one.cap},
                       {"runs", one.planned.runs},
                       {"jobs_over_cap", one.jobs_over_cap},
                       {"queue_was_cut", one.hid_jobs},
                       {"nodeslot", figures_as_json(one.planned)},
                       {"plain_cap", figures_as_json(one.plain)}});
  }
  return format_json({{"pool", all.pool},
                      {"order", name_of(all.order)},
                      {"jobs", all.jobs},
                      {"runners", count_or_null(all.runners.count)},
                      {"max_parallel", count_or_null(all.runners.max_parallel)},
                      {"results", results},
                      {"notes", all.notes}});
}

}  // namespace nodeslot
