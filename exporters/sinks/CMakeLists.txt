livebytes_library(sinks USES session recording terminal files http)
