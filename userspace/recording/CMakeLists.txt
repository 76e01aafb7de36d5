livebytes_library(recording USES model SYSTEM sqlite3 nlohmann_json)
