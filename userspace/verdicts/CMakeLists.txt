livebytes_library(verdicts USES model)
