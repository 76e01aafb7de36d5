livebytes_library(base SYSTEM fmt libutf8proc)
target_link_libraries(lb_base PUBLIC Threads::Threads)
