"""Where the records of delimited text end, given that quoted cells may hold line breaks."""

import re
from collections.abc import Iterator

BROKEN_QUOTE = b'"'  # No block of whole records can be this.
_INSIDE_QUOTES = rb'(?:[^"]++|"")*+'


class RecordCutter:
    """Makes text of any quote that opens no cell, as in Athena's unquoted vocabulary files.

    In a table of prose that would turn the lines of a note into rows, so there a broken quote
    that spans lines ends the stream with BROKEN_QUOTE.
    """

    def __init__(self, separator: str, has_prose: bool) -> None:
        self._has_prose = has_prose
        self._longest_cell = 2**30 if has_prose else 2**25
        edge = re.escape(separator).encode() + rb"\r\n"
        quoted = rb'(?<![^%b])"%b"(?= *[%b])' % (edge, _INSIDE_QUOTES, edge)
        cells = rb'(?:[^"\n]++|%b|(?<=[^%b])")*+' % (quoted, edge)
        self._sound_records, self._sound_cells = (
            re.compile(rb"(?:%b\n)*+" % cells),
            re.compile(cells),
        )
        self._opened, self._cell = re.compile(b'"' + _INSIDE_QUOTES), re.compile(rb"[^%b]*" % edge)
        self._is_broken = False

    def whole_records(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Blocks of whole lines as blocks of whole records."""
        waiting: list[bytes] = []
        for block in blocks:
            if waiting or b'"' in block:
                waiting.append(block)
                # A long cell is scanned again only when its text has doubled.
                if len(waiting) > 1 and sum(map(len, waiting)) < 2 * len(waiting[0]):
                    continue
                block, rest = self._cut(b"".join(waiting), is_last=False)
                waiting = [rest] if rest else []
            yield block
            if self._is_broken:
                break
        yield self._cut(b"".join(waiting), is_last=True)[0]
        if self._is_broken:
            yield BROKEN_QUOTE

    def _cut(self, text: bytes, is_last: bool) -> tuple[bytes, bytes]:
        """The whole records of `text`, and the start of one that goes on in the next block."""
        done, start = [], 0
        while (end := _end(self._sound_records, text, start)) < len(text):
            done.append(text[start:end])
            record, start = [], end
            while text[(quote := _end(self._sound_cells, text, start)) : quote + 1] == b'"':
                closing = _end(self._opened, text, quote)
                if closing == len(text) and not is_last and closing - quote < self._longest_cell:
                    return b"".join(done), text[end:]
                if self._has_prose and text.find(b"\n", quote, closing) >= 0:
                    self._is_broken = True
                    return b"".join(done), b""
                stop = _end(self._cell, text, quote)
                record += [text[start:quote], b'"', text[quote:stop].replace(b'"', b'""'), b'"']
                start = stop
            done += [*record, text[start : quote + 1]]
            start = quote + 1
        return b"".join([*done, text[start:]]), b""


def split_record(record: str, separator: str) -> list[str]:
    if '"' not in record:
        return record.split(separator)
    edge = re.escape(separator)
    cells = re.findall(f'("(?:[^"]++|"")*+"|[^{edge}]*) *{edge}', record + separator)
    return [cell[1:-1].replace('""', '"') if cell.startswith('"') else cell for cell in cells]


def _end(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
