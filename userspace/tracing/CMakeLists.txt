livebytes_library(tracing USES aggregate analysis process)
