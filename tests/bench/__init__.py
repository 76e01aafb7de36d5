"""Benchmarks of livebytes beside its peers; a module each, listed in __main__."""
