"""Decodes a pprof profile by the field numbers of profile.proto, sharing no code with the writer."""

import gzip
import io
from collections import defaultdict


def _varint(stream):
    value = shift = 0
    while True:
        (byte,) = stream.read(1)
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value


def _message(data):
    fields, stream = defaultdict(list), io.BytesIO(data)
    while stream.tell() < len(data):
        number, wire_type = divmod(_varint(stream), 8)
        assert wire_type in (0, 2), "profile.proto has only integers and byte strings"
        value = _varint(stream)
        fields[number].append(stream.read(value) if wire_type == 2 else value)
    return fields


def _integers(values):
    """A repeated field, packed or not."""
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        stream = io.BytesIO(value)
        while stream.tell() < len(value):
            yield _varint(stream)


def samples(path):
    """Yields each sample's functions, innermost first, and its values by type."""
    profile = _message(gzip.decompress(path.read_bytes()))
    strings = [string.decode() for string in profile[6]]
    assert strings[0] == ""
    types = [strings[_message(value_type)[1][0]] for value_type in profile[1]]
    functions = {function[1][0]: strings[sum(function[2])] for function in map(_message, profile[5])}
    locations = {
        location[1][0]: [functions[_message(line)[1][0]] for line in location[4]]
        for location in map(_message, profile[4])
    }
    for sample in map(_message, profile[2]):
        stack = [name for location in _integers(sample[1]) for name in locations[location]]
        yield stack, dict(zip(types, _integers(sample[2]), strict=True))
