# In dependency order: a folder uses only those before it.
foreach(folder base model verdicts analysis recording elf golang process unwind machine_code python symbols binaries
    heaps python_heap census inference runtimes session sources/accounts sources/census sources/runtimes
    sources/bpf/plan sources/bpf/count sources/bpf/kernel sources/bpf/follow sources/bpf cli manual)
  add_subdirectory(${folder})
endforeach()
