livebytes_library(runtimes USES heaps machine_code symbols)
