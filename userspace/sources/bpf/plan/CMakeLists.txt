livebytes_library(plan USES process python)
