livebytes_library(analysis USES model)
