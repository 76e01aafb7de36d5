livebytes_library(accounts USES session)
