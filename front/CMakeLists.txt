# It compiles its share of cli/ again, since the libraries there need libslurm.
nodeslot_command(nodeslot submit main.cpp installed.cpp local_config.cpp
  children.cpp run.cpp run_log.cpp serve_ssh.cpp supervisor.cpp
  ../cli/commands/disable.cpp ../cli/state_folder.cpp ../cli/slurm/process.cpp)
target_link_libraries(nodeslot PRIVATE nodeslot_policy nodeslot_io)
target_compile_definitions(nodeslot PRIVATE
  CONF_DIR="${SLURM_CONF_DIR}" BUILDS_FROM_BIN="../lib/nodeslot")
add_dependencies(nodeslot nodeslot_build)
