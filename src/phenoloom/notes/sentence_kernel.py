"""Marks where sentences begin, in prose that is wrapped at a margin and in one-line statements."""

import numpy as np

from phenoloom.notes import roles as r
from phenoloom.runtime.jit import kernel

# Wrapped prose fills its lines; a shorter line was ended on purpose.
_SHORT_LINE = 45
_NEEDS_MORE = r.LINK | r.OF | r.PREPOSITION | r.MODIFIER | r.AUXILIARY | r.IMPLIES | r.OPEN
_CONTINUES = r.LINK | r.OF | r.PERIOD | r.COLON | r.CLOSE


@kernel
def mark_sentences(role: np.ndarray, position: np.ndarray) -> None:
    """Add SENTENCE to the roles of units; `position` is where each begins, in bytes.

    The first two and last two units are padding.
    """
    line = 2
    for unit in range(2, len(role) - 2):
        here, last, earlier = role[unit], role[unit - 1], role[unit - 2]
        begins = False
        if here & r.PARAGRAPH:
            begins = True
        elif last & r.PERIOD:
            decimal = here & r.NUMBER and here & r.TIGHT
            initial = earlier & r.LETTER and (
                here & r.SPECIES or (here & r.LETTER and here & r.TIGHT)  # E. coli, p.o
            )
            dotted = earlier & r.LETTER and earlier & r.TIGHT and not here & r.CAPITAL  # p.o. fluid
            begins = not (decimal or initial or dotted or earlier & r.SHORTENED or here & r.COMMA)
        elif last & r.QUESTION:
            # "Fever? No" is one statement, and "?pneumonia" is a doubt.
            begins = last & r.TIGHT != 0 and not earlier & r.PUNCTUATION and not here & r.ANSWER
        elif here & r.LINE:
            following = role[unit + 1]
            bullet = here & r.DASH or (
                here & r.NUMBER
                and following & (r.PERIOD | r.CLOSE)
                and not role[unit + 2] & r.TIGHT
            )
            label = following & r.COLON or (here & r.CAPITAL and role[unit + 2] & r.COLON)
            is_answer = last & r.ANSWER and earlier & (r.COLON | r.DASH | r.QUESTION)
            needs_more = last & _NEEDS_MORE or (
                last & (r.AHEAD | r.CONDITION)
                and not (is_answer or last & (r.BEHIND | r.SECTION | r.TERM))
            )
            if bullet or (label and not last & r.COLON):
                begins = True
            elif needs_more or here & _CONTINUES or here & r.HYPHENATED:
                begins = False
            elif last & r.COLON:
                begins = not (here & r.ANSWER and following & (r.LINE | r.PERIOD))
            elif position[unit - 1] - position[line] < _SHORT_LINE:
                # In a short line, lower case continues a sentence that began with a capital.
                begins = here & r.CAPITAL != 0 or last & (r.TERM | r.ASSERTS) != 0
                begins |= not role[line] & r.CAPITAL and not earlier & r.AHEAD
            else:
                begins = here & r.CAPITAL != 0 and not here & r.UPPER
        if begins:
            role[unit] |= r.SENTENCE
        if here & r.LINE:
            line = unit
