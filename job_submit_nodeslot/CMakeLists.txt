nodeslot_plugin(job_submit_nodeslot controller plugin.cpp descriptor.cpp policy_store.cpp)
target_link_libraries(job_submit_nodeslot PRIVATE nodeslot_policy)
# slurmctld unloads plugins while its threads live, so the code stays mapped.
target_link_options(job_submit_nodeslot PRIVATE LINKER:-z,nodelete)
set_source_files_properties(plugin.cpp PROPERTIES COMPILE_DEFINITIONS
  "NODESLOT_RELEASE=\"${PROJECT_VERSION}\"")
