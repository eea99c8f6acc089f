"""What the scope rules know about a word: one bit for each role, in an int64.

Kernels freeze these values when they compile. After changing one, delete Numba's cache.
"""

from itertools import count

_bits = (1 << position for position in count())

# What a cue asserts. These three come first, so that a byte can hold them.
NEGATES = next(_bits)
DOUBTS = next(_bits)
FAMILY = next(_bits)
ASSERTS = NEGATES | DOUBTS | FAMILY

# Where a cue reaches.
AHEAD = next(_bits)  # Over the list that follows.
NARROW = next(_bits)  # With AHEAD: past a comma or "and" only in a list that ends in "or".
BEHIND = next(_bits)  # Over the subject before it. With AHEAD too, the context chooses.
ANSWER = next(_bits)  # Back over a form's label: "Fever: no".
ADJACENT = next(_bits)  # To one neighbouring word only.
CONDITION = next(_bits)  # Over the whole clause that follows, verbs included.
RELATIVE = next(_bits)  # A person, who may have a disease or only be telling of one.
SECTION = next(_bits)  # Over the section that it heads.

# How a word is written, and what stands before it.
TIGHT = next(_bits)  # No blank.
HYPHENATED = next(_bits)
WIDE = next(_bits)  # Two blanks or more.
LINE = next(_bits)  # A line break.
PARAGRAPH = next(_bits)  # An empty line.
NOTE = next(_bits)  # The first word of a note.
SENTENCE = next(_bits)  # The first word of a sentence.
CAPITAL = next(_bits)  # Holds a capital letter.
UPPER = next(_bits)  # Holds two or more.
LETTER = next(_bits)  # Is one letter.
NUMBER = next(_bits)
LAYOUT = TIGHT | HYPHENATED | WIDE | LINE | PARAGRAPH | NOTE | CAPITAL | UPPER

TERM = next(_bits)  # A mention of a dictionary term.

# Punctuation.
PERIOD = next(_bits)
QUESTION = next(_bits)
COMMA = next(_bits)
SEMICOLON = next(_bits)
COLON = next(_bits)
DASH = next(_bits)
OPEN = next(_bits)
CLOSE = next(_bits)
PUNCTUATION = PERIOD | QUESTION | COMMA | SEMICOLON | COLON | DASH | OPEN | CLOSE

# Grammar. `grammar.py` lists the words of each role and says what the role does.
AND = next(_bits)
OR = next(_bits)
CONTRAST = next(_bits)
WHO = next(_bits)
SUBJECT = next(_bits)
AUXILIARY = next(_bits)
PLURAL = next(_bits)
VERB = next(_bits)
SEEN = next(_bits)
INFORMS = next(_bits)
PENDING = next(_bits)
PREPOSITION = next(_bits)
OF = next(_bits)
IN = next(_bits)
WITH = next(_bits)
IMPLIES = next(_bits)
EVIDENCE = next(_bits)
PRESUPPOSES = next(_bits)
COMPLETE = next(_bits)
AFFIRMS = next(_bits)
MODIFIER = next(_bits)
ADVERB = next(_bits)
HEADING = next(_bits)
SHORTENED = next(_bits)
SPECIES = next(_bits)
EVERYDAY = next(_bits)
FOREIGN = next(_bits)

LINK = COMMA | AND | OR
FINITE = AUXILIARY | VERB
# A word with none of these roles names something.
FUNCTION = (
    ASSERTS
    | PUNCTUATION
    | LINK
    | FINITE
    | CONTRAST
    | SUBJECT
    | SEEN
    | PREPOSITION
    | OF
    | IMPLIES
    | EVIDENCE
    | AFFIRMS
    | MODIFIER
    | ADVERB
)
