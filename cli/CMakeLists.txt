# Logic that needs no Slurm, which the unit tests link.
nodeslot_library(nodeslot_logic
  policy/policy_file.cpp policy/qos_block.cpp policy/qos_options.cpp
  plan/changes.cpp plan/checks.cpp plan/findings.cpp plan/impact.cpp plan/order.cpp
  plan/pool_note.cpp plan/resolve.cpp queue/pool_queue.cpp queue/protection.cpp slurm/model.cpp
  doctor/drift.cpp init/starter.cpp report/demand.cpp report/report.cpp
  status/find_pools.cpp status/metrics.cpp status/pool_status.cpp status/wait_text.cpp)
target_link_libraries(nodeslot_logic PUBLIC nodeslot_yaml)

# A library, so that it is position-independent and shares libslurm's own slurm_conf.
nodeslot_library(nodeslot_slurm
  slurm/actions.cpp slurm/controller.cpp slurm/enforced_limits.cpp
  slurm/process.cpp slurm/sacct.cpp slurm/sacctmgr.cpp)
target_link_libraries(nodeslot_slurm PUBLIC nodeslot_logic Threads::Threads PRIVATE Slurm::slurm)

nodeslot_command(nodeslot submit main.cpp state_folder.cpp
  commands/apply.cpp commands/check.cpp commands/doctor.cpp commands/explain.cpp commands/init.cpp
  commands/reap.cpp commands/report.cpp commands/status.cpp commands/watch.cpp commands/why.cpp
  doctor/plugin_files.cpp reap/runner_notes.cpp report/formats.cpp status/live_pools.cpp)
target_link_libraries(nodeslot PRIVATE nodeslot_slurm ${CMAKE_DL_LIBS})
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS
  "VERSION=\"${PROJECT_VERSION}\";SLURM_VERSION=\"${Slurm_VERSION}\";CONF_DIR=\"${SLURM_CONF_DIR}\"")
set_target_properties(nodeslot PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
