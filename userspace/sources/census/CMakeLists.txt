livebytes_library(census_source USES census session)
