# cpack reads this once per format. The archive brings its libraries; the Debian package depends on
# the system's, and adds the C library.

if(CPACK_GENERATOR STREQUAL "DEB")
  set(addition library)
else()
  set(addition bundled)
endif()
list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build_folder)
set(CPACK_INSTALL_CMAKE_PROJECTS ${build_folder} p2pbench program /
                                 ${build_folder} p2pbench ${addition} /)
