# In dependency order: a folder uses only those before it.
foreach(folder base model elf process unwind plan symbols kernel aggregate tracing cli)
  add_subdirectory(${folder})
endforeach()
