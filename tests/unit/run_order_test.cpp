#include "scheduler/forecast.hpp"
#include "scheduler/recent_jobs.hpp"
#include "world.hpp"

namespace nodeslot {

class RunOrder : public World {
 protected:
  RunOrder() {
    pool.order = Order::runs;
    pool.protect_after = 3600;
  }

  // Teaches that the run's jobs take this long.
  void ended(int run_id, int64_t seconds) {
    Job& past = run(submit("release", 1, seconds + 1, run_id));
    past.state = Job::State::ended;
    past.end_time = past.start_time + seconds;
    RecentJobs recent;
    recent.add(world);
    estimates = recent.estimates_for(pool.name);
  }
};

TEST_F(RunOrder, TierAndScoreComeFirstThenTheSmallerRun) {
  run(submit("release", 8, 60, 1));
  std::vector<uint32_t> sweep(20);
  for (uint32_t& id : sweep) id = submit("pr", 2, 50, 1).id;
  const uint32_t small = submit("pr", 2, 3, 2).id;
  const uint32_t lower = submit("default", 1, 2, 3).id;
  const uint32_t scored = submit("pr", 6, 1, 1, 1).id;
  std::vector<uint32_t> expected = {scored, small};
  expected.insert(expected.end(), sweep.begin(), sweep.end());
  expected.push_back(lower);
  EXPECT_EQ(plan().order(), expected);
}

TEST_F(RunOrder, NoJobIsRankedBehindOneThatCameMoreThanProtectAfterLater) {
  run(submit("release", 8, 4000, 1));
  const uint32_t oldest = submit("pr", 2, 3700, 1).id;
  const uint32_t within = submit("pr", 2, 100, 2, 5).id;
  const uint32_t later = submit("pr", 2, 99, 3, 9).id;
  EXPECT_THAT(plan().order(), ElementsAre(within, oldest, later));
}

TEST_F(RunOrder, AnOverdueLargeJobGoesBeforeAnOlderBacklogAndNoEstimateLetsAJobBy) {
  ended(1, 5000);
  ended(2, 10);
  run(submit("release", 4, 10, 1));
  const Job& older = submit("release", 4, 3700, 2);
  const Job& large = submit("release", 8, 3600, 3);
  EXPECT_THAT(plan().order(), ElementsAre(large.id, older.id));
  EXPECT_EQ(plan().verdict(older), Verdict::held);
}

TEST_F(RunOrder, AJobThatIsExpectedToEndInTimeBackfills) {
  ended(1, 1000);
  ended(2, 100);
  ended(3, 2000);
  run(submit("release", 4, 10, 1));
  submit("release", 8, 9, 1, 5);
  const Job& lengthy = submit("release", 2, 2, 3, 1);
  const Job& brief = submit("release", 2, 1, 2);
  EXPECT_EQ(plan().verdict(lengthy), Verdict::held);
  EXPECT_EQ(plan().verdict(brief), Verdict::starts);
}

TEST_F(RunOrder, SuccessorsAreLetThroughOnlyWhereTheyCannotStartOutOfTurn) {
  run(submit("release", 4, 10, 1));
  run(submit("release", 4, 10, 1));
  // Runs of one job, which came so far apart that they rank by arrival.
  pool.protect_after = std::nullopt;
  const uint32_t first = submit("release", 3, 80'000).id;
  const uint32_t second = submit("release", 1, 60'000).id;
  const uint32_t third = submit("release", 6, 40'000).id;
  submit("release", 1, 20'000);
  submit("pr", 6, 10'000);
  EXPECT_THAT(plan().ids(plan().holds.in_order), ElementsAre(first, second, third));
  job(second).priority = 0;
  EXPECT_THAT(plan().ids(plan().holds.in_order), ElementsAre(first, third));
  tick();
  EXPECT_GT(job(first).priority, job(third).priority);
  pool.protect_after = 60;
  EXPECT_THAT(plan().ids(plan().holds.in_order), ElementsAre(first));
}

TEST_F(RunOrder, TwoEndingsWithinATickCannotLetAnotherRunTakeTheRoom) {
  pool.protect_after = std::nullopt;
  for (const uint32_t nodes : {1, 1, 2, 2, 2}) run(submit("release", nodes, 10, 1));
  const uint32_t first = submit("release", 4, 80'000, 2).id;
  const uint32_t same_run = submit("release", 3, 80'000, 2).id;
  const uint32_t as_large = submit("release", 4, 40'000, 3).id;
  submit("release", 3, 40'000, 3);
  EXPECT_THAT(plan().ids(plan().holds.in_order), ElementsAre(first, same_run, as_large));
}

TEST_F(RunOrder, TheDeepQueueIsParkedAndKeepsItsPlace) {
  visible_jobs = 8;
  run(submit("release", 8, 900, 1));
  for (int i = 0; i < 30; ++i) submit("release", 8, 600 - i, 1);
  submit("release", 8, 1, 1).eligible_time = world.now + 50;
  const auto order = plan().order();
  const auto in_sight = [&] {
    return std::count_if(world.jobs.begin(), world.jobs.end(), [&](const Job& one) {
      return one.state == Job::State::pending && one.eligible_time <= world.now;
    });
  };
  const auto past_successors = [&] { return plan().holds.in_order.size(); };
  for (int i = 0; i < 40; ++i) submit("release", 1, 0, 1);
  tick();
  tick();
  EXPECT_EQ(in_sight(), std::max<size_t>(8, past_successors()));
  EXPECT_EQ(job(32).eligible_time, world.now + 50);
  EXPECT_THAT(tick(), IsEmpty());
  EXPECT_EQ(plan().waiter(job(31)).since, job(31).submit_time);

  for (uint32_t id = 1; id <= 30; ++id) job(id).state = Job::State::ended;
  tick();
  EXPECT_LE(job(31).eligible_time, world.now);
  EXPECT_EQ(plan().order().front(), order.back());
}

TEST_F(RunOrder, TheForecastFollowsThePlan) {
  ended(1, 100);
  run(submit("release", 8, 40, 1));
  const uint32_t first = submit("release", 8, 9, 1).id;
  const uint32_t second = submit("release", 5, 9, 1).id;
  const uint32_t beside = submit("release", 3, 9, 1).id;
  submit("release", 1, 9, 1).priority = 0;
  const int64_t end = rank(plan().queue, estimates, world.now).expected_ends.at(0);
  const int64_t length = plan().schedule.turns.at(0).length;
  EXPECT_NEAR(length, 100, 50);
  EXPECT_EQ(
      forecast_starts(plan().queue, estimates, world.now),
      (std::map<uint32_t, int64_t>{{first, end}, {second, end + length}, {beside, end + length}}));
}

}  // namespace nodeslot
