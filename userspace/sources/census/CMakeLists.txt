livebytes_library(census_source USES inference session)
