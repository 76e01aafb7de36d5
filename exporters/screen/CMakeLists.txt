livebytes_library(screen USES terminal SYSTEM ncursesw)
