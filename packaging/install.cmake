# What `cmake --install` installs, and the .deb that CPack makes of it.
include(GNUInstallDirs)

set(generated ${PROJECT_BINARY_DIR}/packaging)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/shortpipe.1.gz ${generated}/shortpipe ${generated}/_shortpipe
  COMMAND shortpipe manual > shortpipe.1
  COMMAND gzip --best --no-name --force shortpipe.1
  COMMAND shortpipe completion bash > shortpipe
  COMMAND shortpipe completion zsh > _shortpipe
  DEPENDS shortpipe
  WORKING_DIRECTORY ${generated}
  COMMENT "Writing the man page and shell completion")
add_custom_target(manual ALL DEPENDS ${generated}/shortpipe.1.gz)

install(TARGETS shortpipe)
install(FILES ${generated}/shortpipe.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/shortpipe DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples monitoring TYPE DOC)

# These depend on the prefix, which `cmake --install --prefix` and CPack choose only when they run.
install(CODE "set(packaging \"${CMAKE_CURRENT_LIST_DIR}\")
              set(generated \"${generated}\")
              set(bindir \"${CMAKE_INSTALL_BINDIR}\")")
install(CODE [[
  cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  # One for each prefix, so that installations can run side by side.
  string(MD5 variant "${bindir}")
  configure_file("${packaging}/shortpipe.service.in" "${generated}/${variant}/shortpipe.service" @ONLY)
  file(INSTALL "${generated}/${variant}/shortpipe.service" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/systemd/system")
  set(zsh_functions site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL "/usr")
    set(zsh_functions vendor-completions)
  endif()
  file(INSTALL "${generated}/_shortpipe" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/zsh/${zsh_functions}")
]])
install(FILES packaging/00-shortpipe.network DESTINATION lib/systemd/network)

# Only the package, whose manager keeps a user's edits, puts anything in /etc.
install(FILES packaging/shortpipe.default DESTINATION /etc/default RENAME shortpipe
        COMPONENT settings EXCLUDE_FROM_ALL)
install(DIRECTORY DESTINATION /etc/shortpipe COMPONENT settings EXCLUDE_FROM_ALL)
# NetworkManager does not look under other prefixes.
install(FILES packaging/NetworkManager.conf DESTINATION lib/NetworkManager/conf.d RENAME shortpipe.conf
        COMPONENT package EXCLUDE_FROM_ALL)
# These libraries change their names with each release of Debian. With its own, a package installs on later ones.
install(CODE "execute_process(COMMAND \"${CMAKE_CURRENT_LIST_DIR}/bundle-libraries\" \"\$ENV{DESTDIR}\" /usr
                                      \"/lib(boost_|fmt|IPSec_MB|sodium|spdlog|yaml-cpp)\" COMMAND_ERROR_IS_FATAL ANY)"
        COMPONENT package EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} shortpipe ALL /
                                 ${PROJECT_BINARY_DIR} shortpipe settings /
                                 ${PROJECT_BINARY_DIR} shortpipe package /)

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The shortpipe project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "split-TCP relay for long, lossy paths")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "shortpipe ends each TCP connection at a nearby relay, carries it over a chain
of short encrypted segments, and opens it again near the server.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS /usr/lib/shortpipe)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "iperf3, iproute2")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
