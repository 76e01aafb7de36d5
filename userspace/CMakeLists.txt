# In dependency order: a folder uses only those before it.
foreach(folder base model analysis recording elf process unwind plan python symbols kernel aggregate tracing cli
    manual)
  add_subdirectory(${folder})
endforeach()
