# In dependency order: a folder uses only those before it.
foreach(folder common terminal screen json csv flame pprof perfetto html prometheus files http push sinks)
  add_subdirectory(${folder})
endforeach()
