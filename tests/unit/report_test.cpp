#include "cli/report/formats.hpp"
#include "support.hpp"

namespace nodeslot {
namespace {

constexpr Period kReported{10'000, 20'000};

Stay stay_of(uint32_t job, int64_t submit, int64_t start, int64_t end, Strings nodes) {
  Record record;
  record.pool = "h100";
  record.tier = "pr";
  record.submit_time = submit;
  record.min_nodes = record.requested_nodes = static_cast<uint32_t>(nodes.size());
  if (start == 0) nodes.clear();
  return {job, submit, start, end, std::move(nodes), record};
}

// Each row with spaces between its cells, and "-" for an empty one.
Strings section_rows(std::vector<Stay> stays, std::string_view key) {
  Strings rows;
  for (const Section& section : make_report(std::move(stays), kReported).sections) {
    if (section.key != key) continue;
    for (const auto& row : section.rows) {
      Strings cells;
      for (const Cell& cell : row) {
        cells.push_back(std::visit(
            []<class T>(const T& value) -> std::string {
              if constexpr (std::is_same_v<T, std::monostate>) {
                return "-";
              } else {
                return fmt::format("{}", value);
              }
            },
            cell));
      }
      rows.push_back(join(cells, " "));
    }
  }
  return rows;
}

TEST(Reports, AnEmptyOneSaysSo) {
  EXPECT_EQ(report_as_tables(make_report({}, {0, int64_t{7} * 86'400})),
            "No job with a nodeslot record in the last 7 d.\n");
}

TEST(Reports, CountOnlyTheNodeTimeInsideThePeriod) {
  const std::vector<Stay> stays = {
      stay_of(1, 1, 5, 9'000, {"a"}), stay_of(2, 8'990, 9'000, 11'800, {"a", "b"}),
      stay_of(3, 18'100, 18'200, 0, {"a"}), stay_of(4, 19'000, 0, 0, {"a", "b"})};
  EXPECT_THAT(section_rows(stays, "by_pool"), ElementsAre("h100 3 2 1.5 10 100"));
  EXPECT_THAT(section_rows(stays, "by_size"),
              ElementsAre("h100 1 1 1 0.5 100 100", "h100 2 2 1 1 10 10"));
  EXPECT_THAT(section_rows({stays[3]}, "by_repository"), ElementsAre("- 1 0 0 - -"));
}

TEST(Reports, CountARequeuedJobOnceAndAReusedIdTwice) {
  std::vector<Stay> stays = {stay_of(1, 10'000, 13'000, 14'800, {"a"}),
                             stay_of(1, 10'000, 10'020, 11'820, {"a"})};
  EXPECT_THAT(section_rows(stays, "by_tier"), ElementsAre("h100 pr 1 1 1 20 20"));
  stays.push_back(stay_of(1, 15'000, 0, 0, {"a"}));
  EXPECT_THAT(section_rows(stays, "by_tier"), ElementsAre("h100 pr 2 1 1 20 20"));
}

TEST(Reports, AddUpAHetJobBeforeCallingItAMismatch) {
  std::vector<Stay> stays = {stay_of(1, 10'000, 0, 0, {"a"}), stay_of(2, 10'000, 0, 0, {"a", "b"})};
  for (Stay& stay : stays) stay.record.value().declared_nodes = 3;
  EXPECT_THAT(section_rows(stays, "mismatches"), ElementsAre("- - 3 1 1", "- - 3 2 1"));
  for (Stay& stay : stays) stay.record.value().component = stay.job - 1;
  EXPECT_THAT(section_rows(stays, "mismatches"), IsEmpty());
}

TEST(Reports, ObservedPeaksCountASharedNodeOnce) {
  std::vector<Stay> stays = {stay_of(1, 11'000, 11'000, 13'000, {"a", "b"}),
                             stay_of(2, 12'000, 12'000, 12'500, {"b", "c"}),
                             stay_of(3, 12'100, 0, 12'200, {"a", "b", "c"})};
  for (Stay& stay : stays) {
    stay.record.value().mode = Mode::observe;
    stay.record.value().pool_cap = 2;
  }
  stays[2].record.value().would_refuse = "large";
  EXPECT_THAT(section_rows(stays, "observed"),
              ElementsAre("h100 - 2 3 6 500 1", "h100 pr - 3 6 0 1"));
  EXPECT_THAT(section_rows(stays, "would_refuse"), ElementsAre("3 h100 pr - - large"));
}

Stay on_runner(const char* runner, const char* run, int64_t submit, int64_t end) {
  Stay stay = stay_of(1, submit, 0, end, {"a"});
  Identity& identity = stay.record.value().identity;
  identity[Claim::repository] = "o/r";
  identity[Claim::workflow] = "Sweep";
  identity[Claim::run_id] = run;
  identity[Claim::run_attempt] = "1";
  identity[Claim::runner] = runner;
  return stay;
}

TEST(Reports, NameTheRunsThatHeldMoreThanHalfOfTheRunnersLongestFirst) {
  const std::vector<Stay> stays = {
      on_runner("a", "7", 11'000, 12'000), on_runner("b", "7", 11'000, 12'000),
      on_runner("c", "7", 11'100, 11'400), on_runner("d", "7", 11'200, 11'300),
      on_runner("a", "8", 13'000, 15'000), on_runner("b", "8", 13'000, 15'000),
      on_runner("a", "9", 19'000, 0),      on_runner("b", "9", 19'000, 0),
      on_runner("c", "9", 19'500, 0)};
  EXPECT_THAT(section_rows(stays, "runners_held"),
              ElementsAre("h100 o/r Sweep 9 1 500 3 4", "h100 o/r Sweep 7 1 300 4 4"));
}

TEST(Reports, CountARunnerOnceAndOnlyWithinItsRunPoolAndThePeriod) {
  const Stay first = on_runner("a", "7", 9'000, 10'600);
  const Stay second = on_runner("b", "7", 9'000, 10'600);
  EXPECT_THAT(section_rows({first, first, second}, "runners_held"),
              ElementsAre("h100 o/r Sweep 7 1 600 2 2"));
  for (const auto change : std::initializer_list<void (*)(Record&)>{
           [](Record& record) { record.identity[Claim::runner] = "a"; },
           [](Record& record) { record.identity[Claim::runner] = ""; },
           [](Record& record) { record.identity[Claim::run_attempt] = "2"; },
           [](Record& record) { record.identity[Claim::repository] = "o/other"; },
           [](Record& record) { record.pool = "b200"; }}) {
    Stay other = second;
    change(other.record.value());
    EXPECT_THAT(section_rows({first, other}, "runners_held"), IsEmpty());
  }
  EXPECT_THAT(
      section_rows({on_runner("a", "", 11'000, 0), on_runner("b", "", 11'000, 0)}, "runners_held"),
      IsEmpty());
}

TEST(Reports, AdviseOnRunnersInTablesAndAddColumnsAtTheEndOfTheCsv) {
  std::vector<Stay> stays = {on_runner("a", "7", 11'000, 12'000)};
  EXPECT_THAT(report_as_tables(make_report(stays, kReported)), Not(HasSubstr("max-parallel")));
  for (int run = 100; run < 112; ++run) {
    for (const char* runner : {"a", "b"})
      stays.push_back(on_runner(runner, std::to_string(run).c_str(), 13'000, 13'000 + run));
  }
  const Report report = make_report(stays, kReported);
  EXPECT_THAT(report_as_tables(report),
              AllOf(HasSubstr(" 102 "), Not(HasSubstr(" 101 ")), HasSubstr("\n2 more;"),
                    HasSubstr("Set `max-parallel`")));
  EXPECT_THAT(
      report_as_csv(report),
      AllOf(HasSubstr(",job,reason,run_id,run_attempt,held_seconds,peak_runners,runners_seen"),
            HasSubstr(",100,1,100,2,2"), Not(HasSubstr("max-parallel"))));
}

TEST(Reports, TakeInALiveJobOnlyIfSacctLacksIt) {
  std::vector<Stay> stays = {stay_of(1, 10'000, 0, 0, {"a"})};
  Snapshot snapshot;
  snapshot.jobs.resize(3);
  for (uint32_t i = 0; i < 3; ++i) snapshot.jobs[i].id = i + 1;
  snapshot.jobs[0].admin_comment = snapshot.jobs[1].admin_comment =
      write_record("", stays[0].record.value());
  add_live_jobs(stays, snapshot);
  ASSERT_EQ(stays.size(), 2);
  EXPECT_EQ(stays[1].job, 2);
}

}  // namespace
}  // namespace nodeslot
