"""Random damage to bytes, and to the fields of a message."""

from collections.abc import Mapping
from contextlib import suppress

_NUMBERS = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 3, 4, 5, 7, 9, 20, 21, 65, 300, 2**31 - 1, 2**62]
_ENDINGS = ["", ":1", ":99999999999", ":output:0", "_1", ":²", "\x1b[2J"]


def mutate_bytes(data, random):
    """Return `data` with a few bytes changed, dropped, repeated or cut off."""
    data = bytearray(data)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(data) + 1)
        span = slice(at, at + random.choice([1, 1, 1, 2, 8, len(data)]))
        data[span] = random.choice(
            [b"", data[span] * 2, b"\xff" * 9 + b"\x01", bytes(1), *[random.randbytes(1)] * 4]
        )
    return bytes(data)


def mutate_message(message, random):
    """Change a few fields in place, often to a value that is found elsewhere in the message."""
    parts = list(_messages_in(message))
    for _ in range(random.randint(1, 3)):
        part = random.choice(parts)
        present = [field for field, _ in part.ListFields()]
        field = random.choice(
            present if present and random.random() < 0.9 else list(part.DESCRIPTOR.fields)
        )
        donor = random.choice([each for each in parts if type(each) is type(part)])
        with suppress(ValueError, IndexError):  # The value does not fit, or there is none to take.
            _mutate_field(part, field, donor, random)


def _messages_in(message):
    yield message
    for field, value in message.ListFields():
        if isinstance(value, Mapping):
            inner = [value[key] for key in sorted(value) if hasattr(value[key], "ListFields")]
        else:
            inner = [] if not field.message_type else value if _is_repeated(field) else [value]
        for each in inner:
            yield from _messages_in(each)


def _mutate_field(part, field, donor, random):
    value, other = getattr(part, field.name), getattr(donor, field.name)
    if isinstance(value, Mapping):
        del value[random.choice(sorted(value))]
    elif random.random() < 0.1:
        part.ClearField(field.name)
    elif _is_repeated(field) and random.random() < 0.3:
        del value[random.randrange(len(value))]
    elif _is_repeated(field) and field.message_type:
        value.append(random.choice(other) if other else type(value.add())())
    elif field.message_type:
        value.ParseFromString(other.SerializeToString())
    elif _is_repeated(field):
        at = random.randint(0, len(value))
        value[at : at + 1] = [_scalar(field, random.choice(other) if other else None, random)]
    else:
        setattr(part, field.name, _scalar(field, other, random))


def _scalar(field, example, random):
    if field.type == field.TYPE_STRING:
        return random.choice(["", "", "^"]) + (example or "") + random.choice(_ENDINGS + [""] * 9)
    if field.type == field.TYPE_BYTES:
        changed = bytearray(example or b"")
        at = random.randrange(0, len(changed) + 1, 4)
        changed[at : at + 4] = (random.choice(_NUMBERS) % 2**32).to_bytes(4, "little")
        return bytes(changed)
    return random.random() < 0.5 if field.type == field.TYPE_BOOL else random.choice(_NUMBERS)


def _is_repeated(field):
    # Protobuf 5 has only the label, and 7 only the flag.
    return field.is_repeated if hasattr(field, "is_repeated") else field.label == 3
