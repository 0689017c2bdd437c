# A library, so that it is position-independent and shares libslurm's own slurm_conf.
nodeslot_library(nodeslot_slurm slurm)
target_link_libraries(nodeslot_slurm PUBLIC nodeslot_scheduler nodeslot_io Threads::Threads
                      PRIVATE Slurm::slurm)

nodeslot_library(nodeslot_provision provision)
target_link_libraries(nodeslot_provision PUBLIC nodeslot_scheduler nodeslot_io)

nodeslot_library(nodeslot_commands . commands doctor reap report status watch)
target_link_libraries(nodeslot_commands PUBLIC nodeslot_slurm nodeslot_provision ${CMAKE_DL_LIBS})

nodeslot_optimise(-O1 nodeslot_slurm nodeslot_provision nodeslot_commands)

nodeslot_command(nodeslot submit main.cpp)
target_link_libraries(nodeslot PRIVATE nodeslot_commands)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS
  "VERSION=\"${PROJECT_VERSION}\";SLURM_VERSION=\"${Slurm_VERSION}\";CONF_DIR=\"${SLURM_CONF_DIR}\"")
set_target_properties(nodeslot PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
