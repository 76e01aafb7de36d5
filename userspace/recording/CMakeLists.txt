livebytes_library(recording USES model SYSTEM sqlite3)
