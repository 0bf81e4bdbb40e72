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
  configure_file("${packaging}/shortpipe.service.in" "${generated}/shortpipe.service" @ONLY)
  set(zsh_functions site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL "/usr")
    set(zsh_functions vendor-completions)
  endif()
  file(INSTALL "${generated}/_shortpipe" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/zsh/${zsh_functions}")
]])
install(FILES ${generated}/shortpipe.service DESTINATION lib/systemd/system)

# Only the package, whose manager keeps a user's edits, puts anything in /etc.
install(FILES packaging/shortpipe.default DESTINATION /etc/default RENAME shortpipe
        COMPONENT settings EXCLUDE_FROM_ALL)
install(DIRECTORY DESTINATION /etc/shortpipe COMPONENT settings EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} shortpipe ALL /
                                 ${PROJECT_BINARY_DIR} shortpipe settings /)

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
set(CPACK_DEBIAN_PACKAGE_DEPENDS "iperf3, iproute2")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
