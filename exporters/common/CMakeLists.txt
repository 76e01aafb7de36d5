livebytes_library(export_common USES analysis SYSTEM nlohmann_json)
