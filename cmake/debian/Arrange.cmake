# Where a Debian package differs from a plain installation.
if(CPACK_LIVEBYTES_MISSING_NOTICES)
  message(FATAL_ERROR "A package needs the notices in ${CPACK_LIVEBYTES_MISSING_NOTICES}")
endif()
set(root ${CPACK_TEMPORARY_DIRECTORY})
file(COPY ${root}/usr/share/doc/livebytes/deploy/serve.conf DESTINATION ${root}/etc/livebytes)
file(RENAME ${root}/usr/share/zsh/site-functions ${root}/usr/share/zsh/vendor-completions)
execute_process(COMMAND gzip -9n ${root}/usr/share/man/man1/livebytes.1 COMMAND_ERROR_IS_FATAL ANY)
