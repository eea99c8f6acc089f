"""How far each cue reaches. Every rule reads the roles of units and adds the cue's assertion to
`marks`. The arrays are padded at both ends with units that begin a note."""

import numpy as np

from phenoloom.notes import roles as r
from phenoloom.runtime.jit import kernel

# No cue reaches further, in units, so the work is linear even in text without punctuation.
SENTENCE_REACH = 80
SECTION_REACH = 400

_LABEL_END = r.COLON | r.DASH | r.QUESTION
_PHRASE_END = r.SENTENCE | r.PUNCTUATION | r.AND | r.CONTRAST
_NEW_CLAUSE = r.SENTENCE | r.SEMICOLON | r.COLON | r.CONTRAST | r.SUBJECT | r.FINITE


@kernel
def _mark(marks: np.ndarray, start: int, stop: int, cue_role: int) -> None:
    for unit in range(start, stop):
        marks[unit] |= cue_role & r.ASSERTS


@kernel
def _ends_in_or(role: np.ndarray, unit: int) -> bool:
    """Whether the list goes on to an "or", which ties all its items to the cue."""
    for ahead in range(unit, min(unit + SENTENCE_REACH, len(role))):
        if role[ahead] & (_NEW_CLAUSE | r.NEGATES) or (ahead > unit + 1 and role[ahead] & r.DOUBTS):
            return role[ahead] & r.OR != 0
        if role[ahead] & r.OR:
            return True
    return False


@kernel
def _turns_aside(role: np.ndarray, unit: int) -> bool:
    """Whether what follows is background: "no fever after surgery", "no change in the mass"."""
    if role[unit - 1] & r.PRESUPPOSES:
        return role[unit] & (r.PREPOSITION | r.OF) != 0
    return role[unit] & r.PREPOSITION != 0 and not role[unit - 1] & r.EVIDENCE


@kernel
def _section(role: np.ndarray, marks: np.ndarray, start: int, cue_role: int) -> None:
    """The lines under a heading, up to an empty line, a heading or a sentence on the patient."""
    own_lines = role[start] & r.LINE != 0
    sentence, of_relative = start, False
    for unit in range(start, min(start + SECTION_REACH, len(role) - 1)):
        here = role[unit]
        if here & r.SENTENCE:
            _mark(marks, sentence, unit, cue_role)
            sentence, of_relative = unit, False
            if here & r.NOTE or (unit > start and here & r.PARAGRAPH):
                return
            if here & r.LINE and not own_lines:
                return
        of_relative |= (here | role[unit + 1]) & r.FAMILY != 0
        if here & r.HEADING and (unit <= sentence + 1 or role[unit + 1] & r.COLON):
            # Where line breaks were lost, the next heading stands in the same sentence.
            _mark(marks, sentence, unit, cue_role)
            return
        if here & r.COLON and not of_relative:
            if sentence == start and not own_lines:
                _mark(marks, sentence, unit - 1, cue_role)
            return
        tells = here & (r.SUBJECT | r.VERB) and not here & r.EVIDENCE
        if tells and not of_relative and not cue_role & r.CONDITION:
            return


@kernel
def _ahead(role: np.ndarray, marks: np.ndarray, cue: int) -> None:
    """The list after a cue: "no fever, chills or cough"."""
    cue_role = role[cue]
    narrow = cue_role & r.NARROW != 0
    item = cue + 1  # Where the current item begins; those before it are settled.
    items = depth = link = 0
    named = item_named = aside = complete = after_colon = False
    is_subject = cue_role & r.SENTENCE or role[cue - 1] & (r.PUNCTUATION | r.AND | r.CONTRAST)
    for unit in range(cue + 1, min(cue + SENTENCE_REACH, len(role) - 1)):
        here, following = role[unit], role[unit + 1]
        pause = here & r.DASH and named and not here & r.TIGHT
        if here & r.SENTENCE:
            return
        if here & r.OPEN:
            depth += 1
        elif here & r.CLOSE:
            depth -= 1
            if depth < 0:
                return
        elif depth > 0:
            aside |= here & (_NEW_CLAUSE | r.AFFIRMS | r.DOUBTS) != 0
        elif here & r.COLON and (not item_named or role[unit - 1] & (r.OF | r.EVIDENCE)):
            if following & r.LINE:
                _section(role, marks, unit + 1, cue_role)
                return
            after_colon = True
        elif here & r.COLON:
            if link or unit - item > 1:
                marks[unit - 1] &= ~(cue_role & r.ASSERTS)  # It is the next label.
            return
        elif here & r.CONTRAST or (here & r.SEMICOLON and not after_colon) or pause:
            return
        elif here & (r.SUBJECT | r.FINITE) and not named:
            narrow &= not here & r.EVIDENCE  # "did not have" governs a whole list.
        elif here & r.SUBJECT:
            return
        elif here & r.FINITE:
            seen = (here | following | role[unit + 2]) & r.SEEN and is_subject
            if link & (r.COMMA | r.AND) and not (seen and (link & r.AND or items > 1)):
                for word in range(item, unit):  # The last item is the subject of a new clause.
                    marks[word] &= ~(cue_role & r.ASSERTS)
                return
            if not seen:
                return
            aside = complete = True  # "No mass is seen to suggest recurrence" still goes on.
        elif here & r.IMPLIES and (item_named or not link):
            aside = complete = False
        elif here & (r.LINK | r.SEMICOLON):
            if following & (r.AND | r.OR):
                continue
            if not named and not role[unit - 1] & (r.MODIFIER | r.AFFIRMS):
                if here & r.AND:
                    return
                continue
            if following & r.ADVERB:
                following = role[unit + 2]
            affirmed = following & (r.AFFIRMS | r.NUMBER | r.DOUBTS | r.PREPOSITION)
            complete |= not link and role[unit - 1] & r.EVIDENCE != 0 and here & r.COMMA != 0
            if (narrow or complete or affirmed) and not _ends_in_or(role, unit):
                return
            if aside and here & r.OR and not link and marks[unit - 1] == 0:
                shared = False  # "no change in the mass or the effusion"
                for word in range(item, unit):
                    shared |= role[word] & r.PRESUPPOSES != 0
                if shared:
                    continue
            item, link, items = unit + 1, here, items + 1
            item_named = aside = complete = False
        elif here & cue_role & r.NEGATES and not here & r.ADJACENT and named:
            return
        elif item_named and _turns_aside(role, unit):
            aside = True
        if here & r.TERM or not here & r.FUNCTION:
            named = item_named = True
            complete |= here & r.COMPLETE != 0
        elif here & r.EVIDENCE and not here & r.FINITE:
            named = True
        elif here & r.WHO and not item_named:
            named = False  # "no evidence that he has"
        if not aside:
            marks[unit] |= cue_role & r.ASSERTS


@kernel
def _behind(role: np.ndarray, marks: np.ndarray, cue: int, cue_role: int) -> None:
    """The subject before `cue`: "nausea and vomiting have resolved", "Edema: none"."""
    stop, listed = cue, False
    skipped = r.AUXILIARY | r.ADVERB | r.SEEN | r.OPEN | r.COMMA | _LABEL_END
    while role[stop - 1] & skipped and not role[stop] & r.SENTENCE and stop > cue - 8:
        stop -= 1
        listed |= role[stop] & r.PLURAL != 0
    start, nearest = stop, -1  # `nearest` is where the item next to the cue begins.
    while not role[start] & r.SENTENCE and start > cue - SENTENCE_REACH:
        before = role[start - 1]
        if before & r.PENDING:  # "once the infection has resolved"
            return
        if before & (r.SEMICOLON | r.COLON | r.DASH | r.CONTRAST | r.WHO):
            break
        if before & r.OPEN and not role[stop - 1] & r.CLOSE:
            break
        aside = _turns_aside(role, start - 1)
        in_other_clause = before & (r.FINITE | r.SUBJECT | r.ASSERTS) and not before & r.IMPLIES
        if in_other_clause or (nearest >= 0 and (aside or before & r.WITH)):
            start = max(start, nearest)
            break
        if before & r.LINK:
            if before & r.COMMA and not listed:
                break
            if before & r.AND and role[start - 2] & r.COMMA and nearest < 0 and not listed:
                break  # ", and" before a singular verb joins two clauses.
            listed = True
            nearest = start if nearest < 0 else nearest
        elif aside:
            stop = start - 1
        start -= 1
    _mark(marks, start, stop, cue_role)


@kernel
def _condition(role: np.ndarray, marks: np.ndarray, cue: int) -> None:
    """The clause after "if", up to the main clause."""
    for unit in range(cue + 1, min(cue + SENTENCE_REACH, len(role) - 1)):
        here, following = role[unit], role[unit + 1]
        if here & (r.SENTENCE | r.CONTRAST | r.SEMICOLON):
            return
        if here & r.COLON and following & r.LINE:
            _section(role, marks, unit + 1, role[cue])
            return
        if here & r.COMMA and following & (r.SUBJECT | r.FINITE):
            return
        marks[unit] |= r.DOUBTS


@kernel
def _relative(role: np.ndarray, marks: np.ndarray, cue: int) -> None:
    """What a relative has, unless they only came along or tell of the patient."""
    lead = cue
    while role[lead - 1] & r.MODIFIER and not role[lead] & r.SENTENCE and lead > cue - 5:
        lead -= 1
    before = 0 if role[lead] & r.SENTENCE else role[lead - 1]
    following = role[cue + 1]
    if before & r.IN:
        _behind(role, marks, lead - 1, role[cue])
        return
    if before & (r.COLON | r.DASH | r.OPEN) and following & (_PHRASE_END & ~_LABEL_END):
        _behind(role, marks, lead, role[cue])
        return
    if before & (r.PREPOSITION | r.OF) and not following & (r.WHO | r.WITH):
        return
    has = False
    for unit in range(cue + 1, min(cue + SENTENCE_REACH, len(role) - 1)):
        here = role[unit]
        if here & (r.SENTENCE | r.SEMICOLON | r.INFORMS):
            return
        if has and here & (r.CONTRAST | r.COLON):
            return
        if here & r.SUBJECT or (has and here & r.COMMA and role[unit + 1] & r.VERB):
            return
        has |= here & (r.FINITE | r.WITH | r.COLON | r.DASH | r.TERM | r.EVIDENCE) != 0
        if has:
            marks[unit] |= r.FAMILY
        elif not here & (r.MODIFIER | r.ADVERB | r.WHO | r.NUMBER | r.OPEN | r.CLOSE) and not (
            here & r.COMMA and role[unit + 1] & r.WHO
        ):
            return


@kernel
def mark_scopes(role: np.ndarray, marks: np.ndarray) -> None:
    """Add to `marks` (units,) the assertion of every cue that reaches each unit."""
    for cue in range(2, len(role) - 2):
        here = role[cue]
        if not here & (r.ASSERTS | r.QUESTION | r.DASH):
            continue
        before = r.PERIOD if here & r.SENTENCE else role[cue - 1]
        following = role[cue + 1]
        ends_phrase = following & _PHRASE_END and not following & (r.COLON | r.OPEN)
        if here & r.DASH and not here & r.ASSERTS:  # "+cough, -fever"
            if before & (r.COMMA | r.COLON) and not here & r.TIGHT and following & r.TIGHT:
                marks[cue + 1] |= r.NEGATES
        elif here & r.QUESTION:
            if here & r.TIGHT and not before & r.PUNCTUATION:
                if not following & r.ANSWER:
                    _behind(role, marks, cue, here)
            else:
                _ahead(role, marks, cue)
        elif here & r.RELATIVE:
            _relative(role, marks, cue)
        elif here & r.CONDITION:
            _condition(role, marks, cue)
        elif here & r.SECTION and following & (r.COLON | r.DASH | r.LINE):
            _section(role, marks, cue + 1 if following & r.LINE else cue + 2, here)
        elif here & r.ADJACENT:
            follows_term = here & r.BEHIND and before & r.TERM
            if here & r.AHEAD and not following & _PHRASE_END and not follows_term:
                _mark(marks, cue + 1, cue + 2, here)
            elif here & r.BEHIND and not here & r.SENTENCE:
                _mark(marks, cue - 1, cue, here)
        else:
            labelled = before & _LABEL_END or here & r.HYPHENATED
            # In "Fever: no Cough: yes" the next label follows the answer.
            next_label = (
                following & r.CAPITAL
                and (role[cue + 2] | role[min(cue + 3, len(role) - 1)]) & r.COLON
            )
            answers = here & r.ANSWER and labelled and (ends_phrase or next_label)
            closed = ends_phrase or following & (
                r.PREPOSITION | r.ADVERB | r.NUMBER | r.OPEN | r.FINITE
            )
            predicate = before & r.AUXILIARY and here & r.NEGATES and not role[cue - 2] & r.SUBJECT
            if answers or (here & r.BEHIND and (closed or predicate or not here & r.AHEAD)):
                _behind(role, marks, cue, here)
                if here & r.OR:  # "pneumonia versus atelectasis"
                    _ahead(role, marks, cue)
            elif here & r.BEHIND and here & r.OR:
                _behind(role, marks, cue, here)
                _ahead(role, marks, cue)
            elif (
                here & r.BEHIND and here & r.NARROW and here & r.NEGATES and not before & r.FUNCTION
            ):
                _mark(marks, cue - 1, cue, here)  # "HIV negative man"
            elif here & r.AHEAD:
                _ahead(role, marks, cue)
