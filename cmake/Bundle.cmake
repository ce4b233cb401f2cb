# Runs at install time. Copies every shared library that `program` needs, except glibc's own, to
# `library_folder`, and the licence of each, from the Debian package that owns it, to
# `licence_folder`.

cmake_policy(VERSION 3.22)

function(install_licence library)
  # dpkg knows a file by the path that its package gave it, under /lib or /usr/lib.
  file(REAL_PATH ${library} file)
  string(REGEX REPLACE "^/usr" "" file ${file})
  execute_process(COMMAND dpkg-query --search *${file} OUTPUT_VARIABLE owner)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  set(licence /usr/share/doc/${package}/copyright)
  if(NOT EXISTS ${licence})
    message(FATAL_ERROR "Cannot bundle ${library}: no Debian package gives its licence")
  endif()

  set(folder ${CMAKE_INSTALL_PREFIX}/${licence_folder}/${package})
  file(READ ${licence} text)
  # Debian keeps one copy of the common licences' texts, which the others only cite.
  string(REGEX MATCHALL "(common-licenses/|License: )[A-Za-z0-9.-]*[A-Za-z0-9]" cited "${text}")
  list(TRANSFORM cited REPLACE "^.*[/ ]" /usr/share/common-licenses/)
  foreach(file IN LISTS licence cited)
    if(EXISTS ${file})
      file(INSTALL ${file} DESTINATION ${folder} FOLLOW_SYMLINK_CHAIN)
    endif()
  endforeach()
  execute_process(COMMAND dpkg-query --show
                  "--showformat=Built from the source package \${source:Package} \${source:Version}\n"
                  ${package} OUTPUT_FILE $ENV{DESTDIR}${folder}/source COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")
foreach(library IN LISTS libraries)
  file(INSTALL ${library} DESTINATION ${CMAKE_INSTALL_PREFIX}/${library_folder}
       FOLLOW_SYMLINK_CHAIN)
  install_licence(${library})
endforeach()
