#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <filesystem>

#include "cli/commands/commands.hpp"
#include "cli/launch/protocol.hpp"
#include "common/base/duration.hpp"
#include "common/base/error.hpp"
#include "common/io/command_line.hpp"

namespace nodeslot {
namespace {

struct Options {
  std::string policy;
  InitOptions init;
  ApplyOptions apply;
  ExplainOptions explain;
  WatchOptions watch;
  PauseOptions pause;
  BumpOptions bump;
  ReapOptions reap;
  std::string launch;
  double max_wait = 0;
  DoctorOptions doctor;
  StatusOptions status;
  WhyOptions why;
  ReportOptions report;
  SimulateOptions simulate;
};

std::string default_policy_path() {
  const std::filesystem::path conf = view(std::getenv("SLURM_CONF"));
  return (conf.empty() ? CONF_DIR : conf.parent_path()) / "nodeslot.yaml";
}

void add_duration(CLI::App* command, const std::string& name, double& seconds, const char* help) {
  const auto read = [&seconds, name](const std::string& text) {
    seconds = parse_duration(text).value_or(0);
    if (seconds < 0.1)
      throw CLI::ValidationError(
          name, "takes a time with its unit, such as 10s or 7d, not " + quote(text));
  };
  command->add_option_function<std::string>(name, read, help)->type_name("TIME");
}

void add_policy_commands(CommandLine& line, Options& options) {
  const auto add = [&](const char* name, const char* summary, const char* example, auto run) {
    CLI::App* command = line.add(name, summary, example, run);
    command->add_option("--policy", options.policy, "The policy file")
        ->type_name("FILE")
        ->capture_default_str();
    return command;
  };
  CLI::App* init = add("init", "Write a starting policy, and print the lines for Slurm's files",
                       "nodeslot init --user gha --partition gpu",
                       [&] { return run_init(options.policy, options.init); });
  init->add_option("-u,--user", options.init.users,
                   "A Unix user that runners run as; may be repeated")
      ->delimiter(',');
  init->add_option("-p,--partition", options.init.partitions,
                   "A partition for CI; may be repeated (default: all)")
      ->delimiter(',');

  add("check", "Validate a policy; needs no cluster", "nodeslot check --policy nodeslot.yaml",
      [&] { return run_check(options.policy); });

  CLI::App* plan =
      add("plan", "Show what apply would do; exits 0 for no change, 2 for changes",
          "nodeslot plan --prune", [&] { return run_plan(options.policy, options.apply); });
  CLI::App* apply =
      add("apply", "Bring slurmdbd in line with a policy, then put it in force",
          "nodeslot apply --yes", [&] { return run_apply(options.policy, options.apply); });
  apply->add_flag("-y,--yes", options.apply.yes, "Do not ask first");
  for (CLI::App* command : {plan, apply}) {
    command->add_flag("--adopt", options.apply.adopt,
                      "Take over a QoS or account that nodeslot did not create");
    command->add_flag("--prune", options.apply.prune,
                      "Delete the QoS that the policy no longer has and no job uses");
  }
  line.add("disable", "Withdraw the active policy; needs no daemon", "nodeslot disable",
           run_disable);
  line.add("purge", "Remove from slurmdbd what apply created, once no job uses it",
           "nodeslot purge --yes", [&] { return run_purge(options.apply.yes); })
      ->add_flag("-y,--yes", options.apply.yes, "Do not ask first");

  ExplainOptions& job = options.explain;
  CLI::App* explain =
      add("explain", "Show how a job from this environment would be placed; exits 2 if refused",
          "GITHUB_EVENT_NAME=pull_request nodeslot explain --user gha --nodes 4",
          [&] { return run_explain(options.policy, job); });
  explain->add_option("-u,--user", job.user, "The job's owner (default: you)");
  explain->add_option("-N,--nodes", job.nodes, "The size that it asks for, such as 4 or 2-8");
  explain->add_option("-p,--partition", job.partition, "Its partition (default: the first pool's)");
  explain->add_option("-G,--gpus", job.gpus, "The GPUs that it asks for in all")
      ->check(CLI::Range(1, 1'000'000));
  explain->add_option("-A,--account", job.account, "The account that it asks for");
  explain->add_option("-q,--qos", job.qos, "The QoS that it asks for");
  explain->add_option("--client", job.client, "The command that submits it (default: sbatch)")
      ->check(CLI::IsMember({"sbatch", "salloc", "srun"}));
  explain->add_option("--partition-nodes", job.partition_nodes, "The size of a pool without a cap")
      ->check(CLI::Range(1, 1'000'000));
  add_format(explain, job.format, {{"table", Format::table}, {"json", Format::json}});

  DoctorOptions& checks = options.doctor;
  CLI::App* doctor =
      add("doctor", "Check the live cluster; exits 1 if a cap or a plugin does not work",
          "nodeslot doctor --preflight --plugin-dir build/plugins",
          [&] { return run_doctor(options.policy, checks); });
  CLI::Option* preflight =
      doctor->add_flag("--preflight", checks.preflight,
                       "Only check that the installed Slurm can load the plugins; needs no daemon");
  doctor
      ->add_option("--plugin-dir", checks.plugin_folder,
                   "Check the plugins in this folder, before they are installed")
      ->check(CLI::ExistingDirectory)
      ->needs(preflight);
  doctor->add_flag("--controller-only", checks.controller_only,
                   "No runner submits from this host, so skip the SPANK plugin");
  add_format(doctor, checks.format, {{"table", Format::table}, {"json", Format::json}});
}

void add_queue_commands(CommandLine& line, Options& options) {
  CLI::App* watch =
      line.add("watch", "Choose which waiting job goes next; runs on the controller",
               "nodeslot watch --interval 2s", [&] { return run_watch(options.watch); });
  add_duration(watch, "--interval", options.watch.interval, "The time between ticks (default: 2s)");
  watch->add_flag("--once", options.watch.once, "Run one tick and exit");
  watch
      ->add_option("--metrics-file", options.watch.metrics_file,
                   "Write Prometheus metrics here at each tick")
      ->type_name("FILE");

  CLI::App* reap =
      line.add("reap", "Cancel the current CI job's Slurm jobs; runs as the runner user",
               "nodeslot reap --dry-run", [&] { return run_reap(options.reap); });
  reap->add_flag("--earlier", options.reap.earlier,
                 "Cancel those of this runner's earlier CI jobs instead");
  reap->add_flag("--dry-run", options.reap.dry_run, "List them and cancel nothing");
  add_duration(reap, "--timeout", options.reap.timeout,
               "Stop waiting for Slurm after this (default: 30s)");
}

void add_launch_commands(CommandLine& line, Options& options) {
  // For the list of commands. bin/nodeslot runs it, and starts the follower.
  line.add("run", kRunSummary, "", []() -> int { fail("only bin/nodeslot can run a launcher"); });
  CLI::App* follower = line.add(kFollowerCommand, "", "",
                                [&] { return run_follower(options.launch, options.max_wait); });
  follower->group("")->add_option("LAUNCH", options.launch)->required();
  add_duration(follower, "--max-wait", options.max_wait, "");
}

void add_chore_commands(CommandLine& line, Options& options) {
  CLI::App* pause = line.add("pause", "Let a pool's running jobs finish, and make the rest wait",
                             "nodeslot pause h100 --reason 'driver upgrade' --wait",
                             [&] { return run_pause(options.pause); });
  pause->add_option("--reason", options.pause.reason, "What status and why tell those who wait");
  pause->add_flag("--wait", options.pause.wait, "Return when no job of the pool runs");
  CLI::App* resume = line.add("resume", "End a pool's pause", "nodeslot resume h100",
                              [&] { return run_resume(options.pause.pool); });
  for (CLI::App* command : {pause, resume})
    command->add_option("POOL", options.pause.pool, "The pool")->required();

  CLI::App* bump = line.add("bump", "Put a waiting job first in its pool, under the caps",
                            "nodeslot bump --run 4242", [&] { return run_bump(options.bump); });
  bump->add_option("JOBID", options.bump.job, "The job");
  bump->add_option("--run", options.bump.run, "Every waiting job of this workflow run instead")
      ->type_name("ID");
}

void add_view_commands(CommandLine& line, Options& options) {
  CLI::App* status =
      line.add("status", "Show each pool's use of its caps, and its queue",
               "nodeslot status --format json", [&] { return run_status(options.status); });
  status->add_flag("--all", options.status.all, "List the whole queue, not only its head");
  add_format(
      status, options.status.format,
      {{"table", Format::table}, {"json", Format::json}, {"prometheus", Format::prometheus}});

  CLI::App* why = line.add("why", "Say what a job is waiting for", "nodeslot why 1234 --follow",
                           [&] { return run_why(options.why); });
  why->add_option("JOBID", options.why.job, "The job (default: those of the current CI job)");
  why->add_option("--run", options.why.run, "Answer for each job of this workflow run")
      ->type_name("ID")
      ->excludes("JOBID");
  why->add_flag("-f,--follow", options.why.follow, "Print each change until the job starts");
  add_duration(why, "--interval", options.why.interval,
               "The time between looks at the queue (default: 5s)");
  add_format(why, options.why.format, {{"table", Format::table}, {"json", Format::json}});

  CLI::App* report =
      line.add("report", "Say whether each cap is right, and sum up past use and waits",
               "nodeslot report --since 7d --format markdown >> \"$GITHUB_STEP_SUMMARY\"",
               [&] { return run_report(options.report); });
  const auto add_moment = [&](const char* name, std::optional<std::string>& moment,
                              const char* help) {
    report
        ->add_option_function<std::string>(
            name, [&moment](const std::string& text) { moment = text; }, help)
        ->type_name("TIME");
  };
  add_moment(
      "--since", options.report.since,
      "The start: a time ago or a date, such as 30d or 2026-12-01 (default: 7d before the end)");
  add_moment("--until", options.report.until, "The end, in the same forms (default: now)");
  report->add_option("--pool", options.report.pools, "Only these pools")->delimiter(',');
  report
      ->add_option("--repository", options.report.repositories,
                   "Only these repositories, such as acme/engine or 'acme/*'")
      ->delimiter(',');
  report->add_option("--section", options.report.sections, "Only these, such as cap,by_repository")
      ->delimiter(',');
  report->add_option("--svg", options.report.svg_file, "Draw each pool's use and queue here")
      ->type_name("FILE");
  add_format(report, options.report.format,
             {{"table", Format::table},
              {"json", Format::json},
              {"csv", Format::csv},
              {"markdown", Format::markdown}});
}

void add_simulate_command(CommandLine& line, Options& options) {
  SimulateOptions& what = options.simulate;
  CLI::App* simulate =
      line.add("simulate", "Replay a trace or past jobs under a policy, beside a plain cap",
               "nodeslot simulate --since 30d --max-nodes 8,12,16",
               [&] { return run_simulate(options.policy, what); });
  simulate->add_option("--policy", options.policy, "The policy file")
      ->type_name("FILE")
      ->capture_default_str();
  simulate
      ->add_option_function<std::string>(
          "--since", [&](const std::string& text) { what.since = text; },
          "Replay the cluster's jobs from a time ago or a date, such as 30d or 2026-12-01")
      ->type_name("TIME");
  simulate->add_option("--trace", what.trace, "Replay a CSV file of submit,run,nodes,seconds")
      ->type_name("FILE")
      ->excludes("--since");
  simulate->add_option("--pool", what.pool, "Only this pool");
  simulate->add_option("--max-nodes", what.max_nodes, "Caps to try (default: the pool's)")
      ->delimiter(',')
      ->check(CLI::Range(1U, kMostSimulatedNodes));
  add_duration(simulate, "--timeout", what.timeout,
               "When CI cancels a job (default: the pool's timeout)");
  simulate->add_option("--runners", what.runners, "How many jobs can be in Slurm at once")
      ->check(CLI::Range(1, 1'000'000));
  simulate->add_option("--max-parallel", what.max_parallel, "How many of those can be of one run")
      ->check(CLI::Range(1, 1'000'000));
  simulate
      ->add_option("--cluster-nodes", what.cluster_nodes,
                   "The nodes of the pool's partitions, to share with other users and borrow from")
      ->check(CLI::Range(1, 100'000));
  simulate
      ->add_option("--others", what.others,
                   "Other users' jobs, as a CSV file of submit,nodes,seconds")
      ->type_name("FILE")
      ->needs("--cluster-nodes");
  simulate->add_option("--jobs", what.jobs_file, "Write the trace here, with starts and outcomes")
      ->type_name("FILE");
  simulate->add_option("--svg", what.svg_file, "Draw the figures here")->type_name("FILE");
  add_format(simulate, what.format, {{"table", Format::table}, {"json", Format::json}});
}

}  // namespace
}  // namespace nodeslot

int main(int argc, char** argv) {
  using namespace nodeslot;
  try {
    Options options;
    options.policy = default_policy_path();
    CommandLine line("nodeslot", "Caps and orders GitHub Actions jobs on a Slurm cluster.",
                     "nodeslot " VERSION " (built for Slurm " SLURM_VERSION ")");
    add_policy_commands(line, options);
    add_queue_commands(line, options);
    add_launch_commands(line, options);
    add_chore_commands(line, options);
    add_view_commands(line, options);
    add_simulate_command(line, options);
    return line.run(argc, argv);
  } catch (const std::exception& error) {
    for (std::string_view rest = error.what(); !rest.empty();) {
      fmt::print(stderr, "nodeslot: {}\n", printable(take_until(rest, '\n')));
    }
    return 1;
  }
}
