livebytes_library(follow USES kernel census)
