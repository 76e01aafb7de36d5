# Writes third-party-notices.txt from the copyright files of the libraries whose code is within the program.

# By Debian's names. tests/live/test_install.py holds this against the link line and the included headers.
set(embedded_packages
  "libbpfcc-dev: linked statically"
  "libiberty-dev: linked statically"
  "libcli11-dev: only headers"
  "libcurl4-openssl-dev: a shared library, loaded only to push profiles, with macros in its headers"
  "libprotozero-dev: only headers"
  "nlohmann-json3-dev: only headers"
  "libbpf-dev: a shared library, with code for the BPF programs in its headers"
  "libfmt-dev: a shared library, with templates in its headers")

set(notices_file ${PROJECT_BINARY_DIR}/third-party-notices.txt)
set(missing_notices)
set(notices "")
# libiberty's file names this licence, but not its text.
set(licences LGPL-2.1)

function(add_notice title path)
  if(EXISTS ${path})
    file(READ ${path} text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  else()
    set(text "This text was not found when livebytes was built.\n")
    set(missing_notices ${missing_notices} ${path} PARENT_SCOPE)
  endif()
  set(notices "${notices}\n======== ${title} ========\n\n${text}" PARENT_SCOPE)
endfunction()

foreach(entry IN LISTS embedded_packages)
  string(REGEX MATCH "^[^:]+" package ${entry})
  add_notice(${entry} ${CMAKE_SYSROOT}/usr/share/doc/${package}/copyright)
endforeach()

# Debian's files point to the common licences, which another system does not have.
string(REGEX MATCHALL "common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" mentioned "${notices}")
list(TRANSFORM mentioned REPLACE "common-licenses/" "")
list(APPEND licences ${mentioned})
list(REMOVE_DUPLICATES licences)
list(SORT licences)
foreach(licence IN LISTS licences)
  add_notice(${licence} /usr/share/common-licenses/${licence})
endforeach()

if(missing_notices)
  list(JOIN missing_notices ", " missing_notices)
  message(WARNING "${notices_file} lacks ${missing_notices}. Add those notices before passing the program on.")
endif()

list(JOIN embedded_packages "\n  " summary)
file(WRITE ${notices_file} "The livebytes program contains code of these libraries:

  ${summary}

Their notices follow as Debian ships them, and then the licences that those name. A notice covers a whole source
package, of which livebytes contains only a part. None of this is the licence of livebytes itself.
${notices}")
