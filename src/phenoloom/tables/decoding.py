"""A text file as blocks of UTF-8."""

from collections.abc import Iterator

from charset_normalizer import from_bytes

from phenoloom.tables.members import Member

# In order of preference. Latin-1 gives every byte a meaning, so there is always a match.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def utf8_blocks(member: Member, size: int) -> Iterator[bytes]:
    """The file's text in blocks of about `size` bytes, an even number."""
    mark = b""
    with member.open() as stream:
        while block := stream.read(size):
            # Two bytes below 128 end a character in each of the encodings.
            while not block[-2:].isascii() and (more := stream.read(2)):
                block += more
            matches = from_bytes(
                mark + block,
                cp_isolation=_ENCODINGS,
                threshold=float("inf"),
                preemptive_behaviour=False,
            )
            match = min(matches, key=lambda found: _ENCODINGS.index(found.encoding))
            if match.encoding == "utf_16":
                mark = mark or block[:2]
            yield str(match).encode()


def read_text(member: Member) -> str:
    """A whole file as text."""
    return b"".join(utf8_blocks(member, 2**22)).decode()
