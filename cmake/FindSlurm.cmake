# Finds Slurm's public headers and libslurm, under SLURM_ROOT if that is set.
# Gives Slurm::headers, Slurm::slurm, Slurm_VERSION, SLURM_PLUGIN_DIR and SLURM_CONF_DIR.
set(SLURM_ROOT "" CACHE PATH "The prefix of a Slurm that the site built")
if(SLURM_ROOT)
  set(where PATHS ${SLURM_ROOT} PATH_SUFFIXES include lib lib64 NO_DEFAULT_PATH)
endif()
find_path(Slurm_INCLUDE_DIR slurm/spank.h ${where})
find_library(Slurm_LIBRARY slurm ${where})

if(Slurm_INCLUDE_DIR)
  file(STRINGS ${Slurm_INCLUDE_DIR}/slurm/slurm_version.h line REGEX "define SLURM_VERSION_NUMBER")
  string(REGEX MATCH "0x[0-9a-fA-F]+" number "${line}")
  math(EXPR major "${number} >> 16")
  math(EXPR minor "(${number} >> 8) & 255")
  math(EXPR micro "${number} & 255")
  if(minor LESS 10)
    set(minor 0${minor})
  endif()
  set(Slurm_VERSION ${major}.${minor}.${micro})
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Slurm REQUIRED_VARS Slurm_LIBRARY Slurm_INCLUDE_DIR
  VERSION_VAR Slurm_VERSION
  REASON_FAILURE_MESSAGE "Install libslurm-dev or slurm-devel, or pass -DSLURM_ROOT=PREFIX.")

if(Slurm_FOUND)
  get_filename_component(libdir ${Slurm_LIBRARY} DIRECTORY)
  if(IS_DIRECTORY ${libdir}/slurm-wlm)
    set(SLURM_PLUGIN_DIR ${libdir}/slurm-wlm CACHE PATH "Slurm's PluginDir")
  else()
    set(SLURM_PLUGIN_DIR ${libdir}/slurm CACHE PATH "Slurm's PluginDir")
  endif()
  if(SLURM_ROOT AND EXISTS ${SLURM_ROOT}/etc/slurm.conf)
    set(SLURM_CONF_DIR ${SLURM_ROOT}/etc CACHE PATH "The folder of slurm.conf")
  else()
    set(SLURM_CONF_DIR /etc/slurm CACHE PATH "The folder of slurm.conf")
  endif()

  add_library(Slurm::headers INTERFACE IMPORTED)
  target_include_directories(Slurm::headers INTERFACE ${Slurm_INCLUDE_DIR})
  add_library(Slurm::slurm UNKNOWN IMPORTED)
  set_target_properties(Slurm::slurm PROPERTIES IMPORTED_LOCATION ${Slurm_LIBRARY}
                        INTERFACE_LINK_LIBRARIES Slurm::headers)
endif()
