configure_file(nodeslot-watch.service.in nodeslot-watch.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nodeslot-watch.service DESTINATION lib/systemd/system)
install(PROGRAMS hooks/job-started.sh hooks/job-completed.sh
        DESTINATION ${CMAKE_INSTALL_DATADIR}/nodeslot/hooks)
