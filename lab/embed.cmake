# Builds a text file into the program: `#include "embedded/NAME.inc"` is its content, as a string literal.
function(embed path)
  cmake_path(GET path FILENAME name)
  file(READ ${PROJECT_SOURCE_DIR}/${path} content)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@content@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endfunction()

embed(examples/noisy.yaml)
embed(examples/sweep.yaml)
embed(lab/report.css)
target_include_directories(lab PRIVATE ${PROJECT_BINARY_DIR})
