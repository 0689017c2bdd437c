nodeslot_plugin(job_submit_nodeslot controller loader.map loader.c)
target_link_libraries(job_submit_nodeslot PRIVATE nodeslot_host Threads::Threads)
nodeslot_manual(job_submit_nodeslot.8 controller)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nodeslot_plugin(job_submit_build controller build.map ${sources} AS nodeslot/${Slurm_RELEASE})
target_link_libraries(job_submit_build PRIVATE nodeslot_policy Slurm::headers ${CMAKE_DL_LIBS})
set_source_files_properties(plugin.cpp PROPERTIES COMPILE_DEFINITIONS
  "NODESLOT_RELEASE=\"${PROJECT_VERSION}\"")
add_dependencies(job_submit_nodeslot job_submit_build)

# slurmctld unloads plugins while its threads live, so the code stays mapped.
target_link_options(job_submit_nodeslot PRIVATE LINKER:-z,nodelete)
target_link_options(job_submit_build PRIVATE LINKER:-z,nodelete)
