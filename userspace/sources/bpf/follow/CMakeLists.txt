livebytes_library(follow USES kernel)
