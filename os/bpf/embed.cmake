# Compiles fixed_rate.c for the kernel, and builds the result into fixed_rate.cpp.
find_program(BPF_COMPILER NAMES clang-19 clang REQUIRED)
set(source ${CMAKE_CURRENT_LIST_DIR}/fixed_rate.c)
set(object ${PROJECT_BINARY_DIR}/fixed_rate.o)

# Its name in the kernel follows its source, so releases share it exactly when they can.
file(SHA256 ${source} digest)
string(SUBSTRING "shortpipe_${digest}" 0 15 name)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})

add_custom_command(
  OUTPUT ${object}
  COMMAND ${BPF_COMPILER} --target=bpf -O2 -g -Wall -Werror -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -DFIXED_RATE_NAME="${name}" -c ${source} -o ${object}
  DEPENDS ${source}
  VERBATIM)
set_source_files_properties(
  os/fixed_rate.cpp PROPERTIES OBJECT_DEPENDS ${object}
  COMPILE_DEFINITIONS "FIXED_RATE_NAME=\"${name}\";FIXED_RATE_OBJECT=\"${object}\"")
