livebytes_library(bpf_source USES follow census_source)
