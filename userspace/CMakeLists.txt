# In dependency order: a folder uses only those before it.
foreach(folder base model analysis recording elf process unwind plan python symbols kernel aggregate tracing cli)
  add_subdirectory(${folder})
endforeach()
