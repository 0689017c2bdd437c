# A library, so that it is position-independent and shares libslurm's own slurm_conf.
nodeslot_library(nodeslot_slurm slurm)
target_link_libraries(nodeslot_slurm PUBLIC nodeslot_scheduler nodeslot_io Threads::Threads
                      PRIVATE Slurm::slurm)

nodeslot_library(nodeslot_provision provision)
target_link_libraries(nodeslot_provision PUBLIC nodeslot_scheduler nodeslot_io)

find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
# Static where there is one, so that login nodes need no further package.
find_library(CSV_LIBRARY NAMES libcsv.a csv REQUIRED)

nodeslot_library(nodeslot_commands . commands doctor launch reap report simulate status watch)
target_link_libraries(nodeslot_commands PUBLIC nodeslot_slurm nodeslot_provision nodeslot_simulator nodeslot_host
                      PRIVATE ${CSV_LIBRARY})
target_include_directories(nodeslot_commands SYSTEM PRIVATE ${CSV_INCLUDE_DIR})

set_source_files_properties(doctor/plugin_files.cpp PROPERTIES COMPILE_DEFINITIONS
  "SLURM_RELEASE=\"${Slurm_RELEASE}\"")

nodeslot_optimise(-O1 nodeslot_slurm nodeslot_provision nodeslot_commands)

# The command for this Slurm release. bin/nodeslot, from front/, runs it.
add_executable(nodeslot_build main.cpp)
nodeslot_target(nodeslot_build)
nodeslot_optimise(-Og nodeslot_build)
target_link_libraries(nodeslot_build PRIVATE nodeslot_commands CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS
  "VERSION=\"${PROJECT_VERSION}\";SLURM_VERSION=\"${Slurm_VERSION}\";CONF_DIR=\"${SLURM_CONF_DIR}\"")
set(folder lib/nodeslot/${Slurm_RELEASE})
set_target_properties(nodeslot_build PROPERTIES OUTPUT_NAME nodeslot-${Slurm_RELEASE}
                      INSTALL_RPATH_USE_LINK_PATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
cmake_path(SET folder NORMALIZE ${CMAKE_INSTALL_BINDIR}/../${folder})
install(TARGETS nodeslot_build DESTINATION ${folder} COMPONENT submit)
