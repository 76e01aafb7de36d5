livebytes_library(tracing USES aggregate process)
