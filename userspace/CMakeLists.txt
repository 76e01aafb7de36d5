# In dependency order: a folder uses only those before it.
foreach(folder base model)
  add_subdirectory(${folder})
endforeach()
