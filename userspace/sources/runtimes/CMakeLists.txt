livebytes_library(runtime_source USES runtimes session)
