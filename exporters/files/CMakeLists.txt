livebytes_library(files USES json csv flame pprof perfetto html prometheus)
