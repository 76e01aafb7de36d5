livebytes_library(sinks USES session recording screen files http push)
