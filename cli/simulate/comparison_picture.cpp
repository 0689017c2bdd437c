// For each cap, a panel of bars and the cluster's use over time. Its only words from outside are
// the pool's name, which the policy keeps to letters, digits and '_'.
#include <fmt/core.h>

#include <cmath>

#include "cli/simulate/comparison.hpp"
#include "common/base/duration.hpp"

namespace nodeslot {
namespace {

constexpr int kPictureWidth = 720;
constexpr int kHeadHeight = 64;
constexpr int kBarsLeft = 160;
constexpr int kLongestBar = 450;
constexpr int kPairHeight = 38;
constexpr size_t kDrawnTimes = 4;  // the makespan would dwarf the rest
constexpr int kPanelHeight = 44 + kPairHeight * (kDrawnTimes + 1);
constexpr const char* kPlannedColour = "#0b6bcb";
constexpr const char* kPlainColour = "#a9b1ba";
constexpr const char* kBorrowedColour = "#f0a030";
constexpr const char* kOthersColour = "#9fcfae";
constexpr int kChartLeft = 48;
constexpr int kChartWidth = 600;
constexpr int kChartHeight = 150;

std::string svg_text(double x, int y, std::string_view text, std::string_view attributes = "") {
  return fmt::format("<text x=\"{:.1f}\" y=\"{}\" {}>{}</text>\n", x, y, attributes, text);
}

std::string svg_bar(int x, int y, double length, const char* colour, std::string_view label) {
  return fmt::format("<rect x=\"{}\" y=\"{}\" width=\"{:.1f}\" height=\"14\" fill=\"{}\"/>\n", x, y,
                     std::max(length, 1.0), colour) +
         svg_text(x + length + 6, y + 12, label);
}

std::string svg_panel(const Comparison& one, double longest, int y) {
  std::string heading =
      fmt::format("Cap of {}, {}", counted(one.cap, "node"), counted(one.planned.runs, "run"));
  if (one.jobs_over_cap > 0)
    heading += ", without " + counted(one.jobs_over_cap, "job") + " over it";
  if (one.planned.failed_runs + one.plain.failed_runs > 0) {
    heading += fmt::format("; {} failed, and {} under a plain cap", one.planned.failed_runs,
                           one.plain.failed_runs);
  }
  std::string out = svg_text(16, y + 20, heading, "font-weight=\"bold\"");
  y += 32;
  const auto add_pair = [&](const char* label, double Figures::*value, double most, auto describe) {
    const double planned = one.planned.*value;
    const double plain = one.plain.*value;
    out += svg_text(kBarsLeft - 8, y + 19, label, "text-anchor=\"end\"") +
           svg_bar(kBarsLeft, y, kLongestBar * planned / most, kPlannedColour, describe(planned)) +
           svg_bar(kBarsLeft, y + 15, kLongestBar * plain / most, kPlainColour, describe(plain));
    y += kPairHeight;
  };
  for (const TimeFigure& figure : std::span(kTimeFigures).first(kDrawnTimes)) {
    add_pair(figure.label, figure.value, longest,
             [](double seconds) { return format_duration(std::llround(seconds)); });
  }
  add_pair("utilisation", &Figures::utilisation, std::max(one.planned.utilisation, 1.0),
           [](double share) { return fmt::format("{:.0f}%", share * 100); });
  return out;
}

// Stacked areas, the highest drawn first.
std::string svg_use_chart(const ClusterComparison& cluster, const ClusterUse& use, uint32_t cap,
                          uint32_t ceiling, int top) {
  const int bottom = top + kChartHeight;
  const auto height = [&](double nodes) { return bottom - kChartHeight * nodes / cluster.nodes; };
  const auto area = [&](const char* colour, const auto& nodes) {
    std::string path = fmt::format("M{},{}", kChartLeft, bottom);
    const double step = kChartWidth / static_cast<double>(use.slices.size());
    for (const NodesInUse& slice : use.slices)
      path += fmt::format("V{:.1f}h{}", height(nodes(slice)), step);
    return fmt::format("<path d=\"{}V{}z\" fill=\"{}\"/>\n", path, bottom, colour);
  };
  const auto line = [&](uint32_t nodes) {
    return fmt::format("<path d=\"M{},{:.1f}h{}\" stroke=\"#1f2328\" stroke-dasharray=\"4 3\"/>\n",
                       kChartLeft, height(nodes), kChartWidth);
  };
  constexpr int kRight = kChartLeft + kChartWidth;
  constexpr std::string_view kAtEnd = "text-anchor=\"end\"";
  const auto cap_at = static_cast<int>(height(cap)) + 4;
  std::string out =
      fmt::format("<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" fill=\"#f3f5f7\"/>\n",
                  kChartLeft, top, kChartWidth, kChartHeight) +
      area(kOthersColour, [](NodesInUse at) { return at.under_cap + at.borrowed + at.others; }) +
      area(kBorrowedColour, [](NodesInUse at) { return at.under_cap + at.borrowed; }) +
      area(kPlannedColour, [](NodesInUse at) { return at.under_cap; }) + line(cap) +
      svg_text(kRight + 4, cap_at, fmt::format("cap {}", cap)) +
      svg_text(kChartLeft - 4, top + 10, std::to_string(cluster.nodes), kAtEnd) +
      svg_text(kChartLeft - 4, bottom, "0", kAtEnd) +
      svg_text(kRight, bottom + 15, format_duration(cluster.seconds), kAtEnd);
  if (ceiling == cap) return out;
  return out + line(ceiling) +
         svg_text(kRight + 4, std::min(static_cast<int>(height(ceiling)) + 4, cap_at - 13),
                  fmt::format("ceiling {}", ceiling));
}

// This and the next move `y` past what they draw.
std::string svg_cluster(const ClusterComparison& cluster, uint32_t cap, int& y) {
  std::string out = svg_bar(kChartLeft, y, 14, kPlannedColour, "CI under its cap") +
                    svg_bar(kChartLeft + 150, y, 14, kBorrowedColour, "borrowed") +
                    svg_bar(kChartLeft + 260, y, 14, kOthersColour, "other users");
  y += 16;
  const auto add = [&](const char* side, const ClusterUse& use, uint32_t ceiling) {
    std::string heading = fmt::format("Nodes in use with {}", side);
    if (use.other_jobs > 0)
      heading += fmt::format("; other users wait {} on average",
                             format_duration(std::llround(use.mean_wait)));
    out +=
        svg_text(kChartLeft, y + 20, heading) + svg_use_chart(cluster, use, cap, ceiling, y + 28);
    y += kChartHeight + 48;
  };
  add("nodeslot", cluster.planned, cluster.ceiling);
  add("a plain cap", cluster.plain, cap);
  return out;
}

std::string svg_pool(const Comparisons& all, int& y) {
  double longest = 1;
  for (const Comparison& one : all.by_cap) {
    for (const TimeFigure& figure : std::span(kTimeFigures).first(kDrawnTimes)) {
      longest = std::max({longest, one.planned.*figure.value, one.plain.*figure.value});
    }
  }
  std::string out =
      svg_text(16, y + 28, all.title(), R"(font-size="14" font-weight="bold")") +
      svg_bar(16, y + 42, 14, kPlannedColour, "nodeslot") +
      svg_bar(116, y + 42, 14, kPlainColour, "plain cap (first fit in order of arrival)");
  y += kHeadHeight;
  for (const Comparison& one : all.by_cap) {
    out += svg_panel(one, longest, y);
    y += kPanelHeight;
    if (one.cluster) out += svg_cluster(*one.cluster, one.cap, y);
  }
  return out;
}

}  // namespace

std::string comparisons_as_svg(const PoolComparisons& shown) {
  std::string body;
  Strings titles;
  int height = 0;
  for (const Comparisons& all : shown.pools) {
    body += svg_pool(all, height);
    titles.push_back(all.title());
  }
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
      "viewBox=\"0 0 {0} {1}\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#1f2328\">\n"
      "<title>{2}</title>\n<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n{3}</svg>\n",
      kPictureWidth, height, join(titles, "; "), body);
}

}  // namespace nodeslot
