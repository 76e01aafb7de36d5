livebytes_library(session USES analysis process)
