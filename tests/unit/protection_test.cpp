#include "scheduler/protection.hpp"

#include <random>

#include "common/policy/gate.hpp"
#include "support.hpp"

namespace nodeslot {

// A pool of 8 on 12 nodes, with a scheduler that, like Slurm, skips a job that a cap holds.
class Queue : public testing::Test {
 protected:
  static constexpr int64_t kProtectAfter = 30;

  Queue() {
    limits.protect_after = kProtectAfter;
    reset();
  }

  void reset() {
    world = {.now = 1000};
    world.cluster.nodes.resize(12);
    world.cluster.partitions = {{.name = "gpu", .nodes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}}};
  }

  Job& submit(const std::string& tier, uint32_t nodes, int64_t age = 0, uint32_t score = 0) {
    const std::string qos = qos_name("h100", tier);
    return world.jobs.emplace_back(
        Job{.id = ++last_id,
            .uid = kGha,
            .partitions = "gpu",
            .account = limits.account,
            .qos = qos,
            .licences = gate_licence(qos),
            .priority = limits.tiers.at(qos).priority * 1000 + score * 10 + 8 - nodes,
            .min_nodes = nodes,
            .submit_time = world.now - age});
  }

  void start(Job& job) {
    const NodeSet used = PoolQueue(limits, world).used;
    for (uint32_t node = 0; job.nodes.size() < job.min_nodes; ++node) {
      if (!used.contains(node)) job.nodes.insert(node);
    }
    job.state = Job::State::running;
    job.has_started = true;
    job.start_time = world.now;
  }

  Job& job(uint32_t id) {
    return *std::find_if(world.jobs.begin(), world.jobs.end(),
                         [&](const Job& one) { return one.id == id; });
  }

  Protection choose() { return choose_protection(PoolQueue(limits, world), {kGha}, world.now); }

  // One second: jobs of up to 10 s end, the watcher ticks, and the scheduler runs.
  void step() {
    ++world.now;
    for (Job& one : world.jobs) {
      if (one.has_started && world.now - one.start_time >= 3 + one.id * 7 % 8)
        one.state = Job::State::ended;
    }
    std::erase_if(world.jobs, [&](const Job& one) {
      return one.has_started && world.now - one.start_time > 20;
    });
    const Protection choice = choose();
    for (const JobUpdate& update : choice.updates)
      job(update.job).licences = update.licences.value();
    const PoolQueue queue(limits, world);
    size_t used = queue.used.size();
    for (const Waiter& waiter : queue.waiters) {
      if (has_gate(waiter.job->licences) && contains(choice.closed, waiter.job->qos)) continue;
      if (used + waiter.nodes > 8) continue;
      used += waiter.nodes;
      start(job(waiter.job->id));
    }
  }

  Policy policy = usual_policy();
  PoolLimits limits = limits_of(policy, policy.pools[0]);
  Snapshot world;
  uint32_t last_id = 0;
};

TEST_F(Queue, ALargeJobGoesBeforeAnOlderBacklogOfSmallOnes) {
  for (int i = 0; i < 50; ++i) submit("pr", 1, 500);
  start(submit("pr", 1, 1));
  EXPECT_THAT(choose().closed, testing::Contains("ns-h100-pr"));
  const uint32_t large = submit("pr", 6, kProtectAfter).id;
  EXPECT_EQ(choose(), (Protection{{large}, {"ns-h100-default", "ns-h100-pr"}, {{large, ""}}}));
}

TEST_F(Queue, NothingHappensBeforeTheWaitIsUpOrForAnOrderlyLine) {
  start(submit("pr", 1, 900));
  submit("pr", 1, 500);
  submit("pr", 6, kProtectAfter - 1);
  EXPECT_EQ(choose(), Protection{});
}

TEST_F(Queue, AStarvedHigherTierDoesNotWaitForAnOlderLowerOne) {
  start(submit("release", 7, 900));
  submit("default", 1);
  const uint32_t low = submit("default", 4, 200).id;
  const uint32_t high = submit("release", 8, 100).id;
  EXPECT_THAT(choose().jobs, ElementsAre(low, high));
}

TEST_F(Queue, AnArrayThatIsStartingTasksIsNotStarving) {
  submit("pr", 4, 500).array_id = 1;
  Job& task = submit("pr", 4, 500);
  task.array_id = 1;
  start(task);
  EXPECT_THAT(choose().jobs, IsEmpty());
  world.now += kProtectAfter;
  EXPECT_THAT(choose().jobs, ElementsAre(1));
}

TEST_F(Queue, AHetJobPassesTheGateOnlyWhenAllOfItFits) {
  start(submit("release", 4, 900));
  submit("release", 3, 500).het_id = 2;
  submit("release", 3, 500).het_id = 2;
  EXPECT_THAT(choose().jobs, ElementsAre(2));
  EXPECT_THAT(choose().updates, IsEmpty());
  job(1).state = Job::State::ended;
  EXPECT_THAT(choose().updates, ElementsAre(JobUpdate{2, ""}));
}

TEST_F(Queue, SlurmsReasonRulesOutWhatWaitingCannotMend) {
  Job& large = submit("pr", 6, 500);
  for (const char* reason : {"AssocGrpNodeLimit", "QOSMaxNodePerUserLimit", "MaxNodePerAccount",
                             "QOSGrpCPURunMinutesLimit"}) {
    large.reason = reason;
    EXPECT_THAT(choose().jobs, ElementsAre(1)) << reason;
  }
  for (const char* reason : {"ReqNodeNotAvail", "PartitionTimeLimit", "QOSGrpCPUMinutesLimit",
                             "Reservation", "InvalidQOS"}) {
    large.reason = reason;
    EXPECT_EQ(choose(), Protection{}) << reason;
  }
}

TEST_F(Queue, PropertiesOfAnySnapshot) {
  int gated = 0;
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    reset();
    std::set<uint32_t> unfit;
    for (uint32_t i = random() % 120; i > 0; --i) {
      Job& one = submit(policy.pools[0].tiers[random() % 3].name, 1 + random() % 9,
                        static_cast<int64_t>(random() % 60), random() % 3);
      const auto twist = random() % 12;
      if (twist == 0) one.priority = 0;
      if (twist == 1) one.has_dependency = true;
      if (twist == 2) one.eligible_time = world.now + 5;
      if (twist == 3) one.uid = 1000;
      if (twist == 4) one.licences = "";
      if (twist == 5 && PoolQueue(limits, world).used.size() + one.min_nodes <= 8) start(one);
      if (twist < 4 || one.has_started || one.min_nodes > limits.tiers.at(one.qos).cap.value_or(8))
        unfit.insert(one.id);
    }
    const Protection choice = choose();
    gated += choice.jobs.empty() ? 0 : 1;
    int64_t level = -1;
    for (const uint32_t id : choice.jobs) {
      ASSERT_FALSE(unfit.contains(id));
      ASSERT_GE(world.now - job(id).submit_time, kProtectAfter);
      level = std::max<int64_t>(level, limits.tiers.at(job(id).qos).priority);
    }
    for (const auto& [qos, tier] : limits.tiers)
      ASSERT_EQ(contains(choice.closed, qos), tier.priority <= level);
    ASSERT_LE(choice.updates.size(), kMaxUpdatesPerPool);
    for (const JobUpdate& update : choice.updates) {
      ASSERT_EQ(job(update.job).uid, kGha);
      job(update.job).licences = update.licences.value();
    }
    // A second watcher agrees, whatever order Slurm lists the jobs in.
    std::shuffle(world.jobs.begin(), world.jobs.end(), random);
    ASSERT_EQ(choose().jobs, choice.jobs);
    if (!choice.jobs.empty()) ASSERT_FALSE(has_gate(job(choice.jobs.front()).licences));
  }
  EXPECT_GT(gated, 1000);
}

TEST_F(Queue, NoJobStarvesUnderAnyOverloadOfItsTier) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    reset();
    const uint32_t least = 1 + random() % 8;
    const auto arrive = [&] { submit("release", least + random() % (9 - least), 0, 5); };
    for (int i = 0; i < 3; ++i) arrive();
    const uint32_t victim = submit("release", 1 + random() % 8).id;
    int waited = 0;
    for (; !job(victim).has_started && waited < 600; ++waited) {
      arrive();
      step();
    }
    EXPECT_LT(waited, 600) << "seed " << seed;
  }
}

}  // namespace nodeslot
