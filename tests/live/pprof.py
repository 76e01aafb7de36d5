"""Decodes a pprof profile by the field numbers of profile.proto, sharing no code with the writer."""

import gzip
import io
from collections import defaultdict, namedtuple

Sample = namedtuple("Sample", "stack values labels addresses")


def _varint(stream):
    value = shift = 0
    while True:
        (byte,) = stream.read(1)
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value


def message(data):
    """The values of each field, by its number."""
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


class Profile:
    def __init__(self, gzipped):
        plain = gzip.decompress(gzipped)
        self.size = len(plain)
        self.fields = message(plain)
        self.strings = [string.decode() for string in self.fields[6]]
        assert self.strings[0] == ""
        self.types = [self.value_type(value_type) for value_type in self.fields[1]]
        self.mappings, self.locations, self.functions = ([*map(message, self.fields[field])] for field in (3, 4, 5))
        functions = {function[1][0]: self.strings[sum(function[2])] for function in self.functions}
        names = {place[1][0]: [functions[message(line)[1][0]] for line in place[4]] for place in self.locations}
        addresses = {place[1][0]: sum(place[3]) for place in self.locations}
        self.samples = []
        for sample in map(message, self.fields[2]):
            places = list(_integers(sample[1]))
            labels = {
                self.strings[label[1][0]]: self.strings[sum(label[2])] or sum(label[3])
                for label in map(message, sample[3])
            }
            values = dict(zip((name for name, _ in self.types), _integers(sample[2]), strict=True))
            stack = [name for place in places for name in names[place]]
            self.samples.append(Sample(stack, values, labels, tuple(addresses[place] for place in places)))

    def value_type(self, data):
        return tuple(self.strings[message(data)[field][0]] for field in (1, 2))

    def total(self, kind, function):
        return sum(sample.values[kind] for sample in self.samples if function in sample.stack)


def samples(path):
    """Yields each sample's functions, innermost first, and its values by type."""
    for sample in Profile(path.read_bytes()).samples:
        yield sample.stack, sample.values
