# A library, so that it is position-independent and shares libslurm's own slurm_conf.
nodeslot_library(nodeslot_slurm slurm)
target_link_libraries(nodeslot_slurm PUBLIC nodeslot_scheduler nodeslot_io Threads::Threads
                      PRIVATE Slurm::slurm)

nodeslot_library(nodeslot_provision provision)
target_link_libraries(nodeslot_provision PUBLIC nodeslot_scheduler nodeslot_io)

find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
# Static where there is one, so that login nodes need no further package.
find_library(CSV_LIBRARY NAMES libcsv.a csv REQUIRED)

nodeslot_library(nodeslot_commands . commands doctor reap report simulate status watch)
target_link_libraries(nodeslot_commands PUBLIC nodeslot_slurm nodeslot_provision ${CMAKE_DL_LIBS}
                      PRIVATE ${CSV_LIBRARY})
target_include_directories(nodeslot_commands SYSTEM PRIVATE ${CSV_INCLUDE_DIR})

nodeslot_optimise(-O1 nodeslot_slurm nodeslot_provision nodeslot_commands)

nodeslot_command(nodeslot submit main.cpp)
target_link_libraries(nodeslot PRIVATE nodeslot_commands)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS
  "VERSION=\"${PROJECT_VERSION}\";SLURM_VERSION=\"${Slurm_VERSION}\";CONF_DIR=\"${SLURM_CONF_DIR}\"")
set_target_properties(nodeslot PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
