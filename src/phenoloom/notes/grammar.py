"""The small words of clinical English that open, carry and end the scope of a cue.

Entries are separated by commas, and {a|b} stands for each of its choices. A word may have
several roles; a longer entry hides the roles of its words.
"""

from phenoloom.notes import roles as r

SIGNS = {
    r.PERIOD: ".!\u3002",
    r.COMMA: ",",
    r.SEMICOLON: ";|",
    r.COLON: ":=",
    r.DASH: "-*#\u2022\u00b7",
    r.OPEN: "([",
    r.CLOSE: ")]",
    r.OR: "/",
    r.AND: "&",
    r.AFFIRMS: "+",
    r.MODIFIER: "\"'",
    r.QUESTION | r.DOUBTS | r.NARROW: "?",
}

GRAMMAR = {
    r.AND: "and, as well as, plus",
    r.OR: "or, nor, and / or",
    # These end any scope.
    r.CONTRAST: """
        but, however, although, though, yet, except, whereas, while, nevertheless, nonetheless,
        instead, otherwise, because, so, therefore, thus, hence, then, only, just, besides,
        {other|more} than, {aside|apart} from, save for, with the exception of, {but|and} rather,
        despite, in spite of, whereupon, pero, mais, aber""",
    r.CONTRAST | r.WHO: "who, which, whose, whom, where",
    r.WHO | r.MODIFIER: "that",
    r.SUBJECT: """
        he, she, they, we, i, you, it, there, patient, pt, child, baby, infant, vaccinee,
        my {son|daughter}, {old|single} {mother|father}""",
    r.AUXILIARY: """
        is, was, be, been, being, am, will, would, can, could, should, must, does, did, do,
        to be, appears, appear, appeared, seems, seem, seemed, remains, remain, remained,
        came back, come back, returned as""",
    r.AUXILIARY | r.PLURAL: "are, were, both, all",
    r.AUXILIARY | r.EVIDENCE: "has, had, having",
    r.AUXILIARY | r.EVIDENCE | r.PLURAL: "have",
    # Verbs that state a finding. Negated, they govern a whole list.
    r.VERB | r.EVIDENCE: """
        show{|s|ed|ing}, reveal{|s|ed|ing}, demonstrat{e|es|ing}, exhibit{|s|ed}, display{|s|ed},
        develop{|s|ed}, experienc{e|es|ed|ing}, endors{e|es|ed|ing}, complain{|s|ed|ing},
        c / o, report{|s|ing}, admits, admit{|s|ted} to, describes, suffer{|s|ed|ing},
        present{s|ed|ing}, confirm{s|ed}, disclose{|s|d}, contain{|s|ed}, notes, notice,
        {positive|significant|notable|remarkable|pos} for, + ve, died, passed away, deceased""",
    r.VERB: """
        state{s|d}, says, said, feels, felt, became, becomes, began, started, continue{|s|d},
        persist{|s|ed}, worsened, improv{ed|es|ing}, recurred, underwent, receive{d|s}, takes,
        took, uses, smokes, drinks, require{d|s}, needs, went, came, comes, got, woke, grew,
        admitted, discharged, transferred, treated, prescribed, given, sent, taken, referred,
        call, give, start, please, recommend{|s|ed}""",
    r.VERB | r.ANSWER: "yes",
    r.VERB | r.SEEN: "present",
    r.SEEN: """
        seen, noted, identified, found, detected, observed, appreciated, visualized, visualised,
        demonstrated, evident, apparent, visible, heard, palpated, palpable, elicited, reported,
        shown, documented, recorded, occurred, considered, thought, deemed""",
    # After these, a relative is telling of the patient or is only there.
    r.INFORMS: """
        report{|s|ed|ing}, state{|s|d}, stating, says, said, tells, told, call{|s|ed|ing}, phoned,
        note{s|d}, notice{|s|d}, observed, describe{s|d}, denie{s|d}, endorses, claim{s|ed},
        brought, brings, took, gave, giving, found, felt, feels, thinks, thought, believe{s|d},
        concerned, worried, aware, informed, advised, instructed, ask{s|ed}, request{s|ed},
        want{s|ed}, present, here, bedside, unsure, sure, applied, refuse{s|d}, saw""",
    r.PENDING: "once, until, till, when",
    # What follows these is background, which the cue does not deny.
    r.PREPOSITION: """
        after, before, during, since, following, from, for, on, at, to, by, per, upon, into, near,
        around, within, under, over, throughout, until, till, when, about, regarding, post,
        {due|secondary|related|prior|compared|attributable|adjacent} to, s / p, status post,
        compared with, {caused|explained} by, to {explain|account for}, as a {cause|source} of,
        as a {cause|source} for, in the {setting|context} of""",
    r.PREPOSITION | r.IN: "in, among",
    r.PREPOSITION | r.WITH: "with, w /",
    r.OF: "of",
    # These bring a scope back: "no mass in the liver to suggest metastasis".
    r.IMPLIES: """
        to {suggest|indicate|support|confirm}, {that|which} would {suggest|indicate},
        {consistent|compatible|in keeping} with, c / w, {indicative|diagnostic|typical} of,
        indicating, such as, including, to include, like, specifically, namely""",
    # Words that pass a scope on through their preposition: "no evidence for pneumonia".
    r.EVIDENCE: """
        evidence, sign{|s}, symptom{|s}, sx, s / s, s / sx, finding{|s}, feature{|s}, stigmata,
        history, hx, h / o, episode{|s}, complaint{|s}, indication{|s}, suggestion, criteria,
        problem{|s}, issue{|s}, trouble, diagnosis, diagnosed, dx, associated, accompanied,
        complicated, involved, involvement, typical, specific, support, the following,
        test{|s|ing}, workup, work up, screen, serology, serologies, pcr, stain{|s}, assay""",
    # Denying one of these takes its object for granted: "no change in the effusion".
    r.PRESUPPOSES: """
        change{|s}, increase, decrease, improvement, worsening, progression, reduction, growth,
        enlargement, extension, exacerbation, flare, relief, control, cause{|s}, source{|s},
        etiology, aetiology, explanation, reason, complication{|s}, treatment, biopsy, resolution,
        ct, mri, ultrasound, scan, imaging, aware, site, size, margin{|s}""",
    # A denial of one of these is whole in itself: "without difficulty, pain controlled".
    r.COMPLETE: """
        complication{|s}, difficulty, incident, contrast, distress, delay, success, relief,
        improvement, assistance, allergies, effect""",
    # After a comma these begin a finding that is there: "no edema, mild wheezing".
    r.AFFIRMS: """
        mild, mildly, moderate, moderately, severe, slight, slightly, minimal, trace, trivial,
        small, tiny, large, some, occasional, persistent, stable, unchanged, continued, ongoing,
        residual, normal, good, intact, regular, clear, soft, supple, alert, positive, pos,
        still, now, well, his, her, their""",
    # Words that need a noun after them, so a line break there is only wrapping.
    r.MODIFIER: """
        a, an, the, this, these, those, any, his, her, their, my, other, acute,
        chronic, new, further, additional, known, significant, focal, definite, obvious, overt,
        gross, active, recent, prior, previous, past, personal, clinical, right, left, bilateral,
        associated, maternal, paternal, older, younger, twin, one, two, three, several, multiple,
        first degree, small bowel, large bowel, soft tissue, free {air|fluid|gas}""",
    r.ADVERB: """
        also, now, again, still, ever, currently, presently, today, yesterday, previously,
        recently, subsequently, completely, fully, entirely, totally, essentially, effectively,
        clinically, definitely, definitively, clearly, grossly, bilaterally, spontaneously,
        quickly, gradually, eventually, promptly, initially, reportedly, apparently, very,
        highly, most, strongly, later, overnight, already, really, actually, as""",
    # These end a family history even with no colon after them.
    r.HEADING: """
        {social|medical|surgical|past medical|past surgical} {history|hx},
        history of present illness, hpi, pmh, psh, ros, review of systems, physical, exam, vitals,
        vital signs, medications, meds, allergies, labs, results, assessment, impression, plan,
        examination, diagnoses, hospital course, chief complaint, problem list""",
    # A period after these does not end a sentence; nor does one after an initial before SPECIES.
    r.SHORTENED: "dr, mrs, vs, approx, cf, st, incl, esp, susp, poss, prob, abd",
    r.SPECIES: """
        coli, diff, difficile, pylori, aureus, pneumoniae, influenzae, albicans, aeruginosa,
        faecalis, faecium, epidermidis, tuberculosis, pyogenes, jirovecii, carinii, pertussis""",
    # Abbreviations that are also words, which a note typed in capitals cannot tell apart.
    r.EVERYDAY: """
        all, as, at, an, am, be, do, he, if, in, is, it, me, no, of, on, or, so, to, up, us, was,
        has, had, can, may, not, for, and, are, the, his, her, add, arm, leg, top, aids, cold""",
    # Common words of other languages in the Latin alphabet.
    r.FOREIGN: """
        el, los, las, una, con, por, para, que, del, tiene, paciente, sin, y, le, les, une, des,
        avec, est, pas, dans, sans, du, der, und, mit, ist, nicht, eine, einen, ein, kein, keine,
        hat, das, von, bei, nao, uma, com, sem, il, della, che, senza, het, een, geen, niet""",
}
