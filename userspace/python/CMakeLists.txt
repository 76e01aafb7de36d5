livebytes_library(python USES plan)
