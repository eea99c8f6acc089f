"""Words and phrases that deny a finding, doubt it or give it to a relative, by where they reach.

Entries are written as in `grammar.py`. The longest entry wins, so "cannot rule out" is a doubt
and "not only" is no cue at all.
"""

from phenoloom.notes import roles as r

_NOT = "{not|isnt|wasnt|arent|werent|never|no longer}"
_CANNOT = "{cannot|can not|cant|could not|couldnt|not|unable to|difficult to|doesnt|not able to}"
_QUITE = "{|entirely|completely|definitely|definitively|totally|fully|yet}"
_CLEARLY = "{|clearly|definitely|currently|been|be|well}"
_LIKELY = "{likely|probably|possibly|presumably|perhaps}"
_CAUSED = "{due to|secondary to|related to|from|caused by}"

CUES = {
    r.NEGATES | r.AHEAD: """
        without, w / o, wo, neither, nor, deny, denying, denial of, absence of, lack{|s|ed|ing} of,
        lacks, {negative|neg|neg .|- ve|unremarkable|nonreactive|non reactive} for,
        {negative|neg} {on|by} {pcr|culture|biopsy|imaging|ct|testing} for,
        {free|clear|devoid} {of|from}, ruled out for, rules out, ruling against, excludes,
        {argues|argue|arguing|evidence} against, fail{|s|ed} to {show|reveal|demonstrate|identify},
        fail{|s|ed} to {detect|find|confirm|disclose}, nothing to {suggest|indicate},
        {resolution|disappearance|clearance} of, none of, rather than, instead of,
        {not|dont|doesnt|didnt} {think|believe|feel|suspect|see}, inconsistent with,
        insufficient {for|evidence}, low {suspicion|probability|likelihood|concern} {for|of},
        low clinical suspicion {for|of}, sans, pas de, aucun, aucune, kein, keine, keinen, ohne,
        sin, niega, sem, nega, senza, geen, zonder""",
    r.NEGATES | r.AHEAD | r.ANSWER: "no, denies, nil, never, no {evidence|history|signs}",
    r.NEGATES | r.AHEAD | r.NARROW: f"""
        not, cannot, cant, {{do|does|did|is|was|are|were|has|have|had|would|could}}nt, no longer,
        doubt, unlikely {{to be|to represent|to have|that}}, unlikely {_CAUSED},
        quit, nao, nicht""",
    r.NEGATES | r.AHEAD | r.BEHIND: "denied, ruled out, excluded",
    r.NEGATES | r.AHEAD | r.BEHIND | r.NARROW: "negative, neg, - ve, absent, resolved, unlikely",
    r.NEGATES | r.BEHIND: f"""
        {_NOT} {_CLEARLY} {{seen|present|identified|noted|found|detected|observed|appreciated}},
        {_NOT} {_CLEARLY} {{demonstrated|evident|apparent|visible|visualized|visualised}},
        {_NOT} {_CLEARLY} {{palpable|palpated|heard|elicited|reported|isolated|confirmed}},
        {_NOT} {{suspected|likely|felt|detectable|appreciable|an issue|a problem}},
        cannot be {{seen|identified|found|detected|appreciated|demonstrated|elicited}},
        {{not|didnt}} {{occur|occurred|recur|recurred}}, unlikely to be the, undetect{{ed|able}},
        nonreactive, non reactive, subsided, disappeared, gone, went away, abated, ceased,
        cleared up, doubtful, improbable""",
    r.NEGATES | r.ANSWER: "none, quit, none {known|seen|noted|identified|reported}, false",
    r.NEGATES | r.AHEAD | r.ADJACENT: "non, [ ], \u2610",
    r.NEGATES | r.BEHIND | r.ADJACENT: "free",
    r.NEGATES | r.AHEAD | r.BEHIND | r.ADJACENT: "( - )",
    r.DOUBTS | r.AHEAD: f"""
        rule out, r / o, ruling out, to exclude, {_CANNOT} {_QUITE} {{exclude|rule out}},
        {{evaluate|evaluated|evaluation|eval|assess|assessed|check|checked|look|looking}} for,
        {{monitor|monitored|monitoring|watch|watching|observe|screening|screened|tested}} for,
        {{return|call|seek care|seek attention}} for, return precautions, in {{case|the event}} of,
        return to {{|the}} {{ed|er|clinic|hospital|emergency room|emergency department}} for,
        differential, differential {{diagnosis|diagnoses}}, ddx, risks {{of|include|including}},
        {{warned|counseled|counselled|educated}} {{about|on|regarding}}, warning signs""",
    r.DOUBTS | r.AHEAD | r.NARROW: f"""
        possibly, probably, presumably, perhaps, maybe, poss, presumptive, query, consider,
        {_LIKELY} {_CAUSED}, {_LIKELY} to {{be|have|represent}}, {{possible|likely}} that,
        {{may|might|could}} {{|also|well}} {{be|have|represent|reflect|indicate|suggest|develop}},
        {{may|might|could|can}} cause, {{possibility|question|suspicion|likelihood|chance}} of,
        {{concern|concerns|concerned|suspicion|worried}} {{for|about|that|of}}, suspect, susp,
        {{risk|potential}} {{of|for}}, risk {{factor|factors}} for, to {{prevent|avoid}},
        prevention of, {{prophylaxis|vaccinated|immunized|vaccine|vaccination}} against,
        prophylaxis for, {{as needed|prn}} for, {{thought|felt|believed}} to have, suggests""",
    r.DOUBTS | r.AHEAD | r.NARROW | r.IMPLIES: """
        {concerning|suspicious|worrisome|equivocal|indeterminate} for, {suggestive|suspicious} of,
        suggesting""",
    r.DOUBTS | r.AHEAD | r.BEHIND | r.NARROW: """
        possible, probable, likely, suspected, presumed, questionable, equivocal""",
    r.DOUBTS | r.AHEAD | r.BEHIND | r.NARROW | r.OR: "versus, vs, vs .",
    r.DOUBTS | r.BEHIND: f"""
        {_CANNOT} {_QUITE} {{|be|been}} {_QUITE} {{excluded|ruled out}}, be {{excluded|ruled out}},
        {{may|might|could}} {{|also}} be present, {{a|another}} {{possibility|consideration}},
        {{in|on}} the differential, less likely, be considered, questioned,
        {{need|needs|has|remains}} to be {{excluded|ruled out}}""",
    r.DOUBTS | r.BEHIND | r.ADJACENT: "prophylaxis, ppx, prevention, precautions, screening, risk",
    r.DOUBTS
    | r.CONDITION: "if, unless, whether, in case, should {you|he|she|they|the patient|any}",
    r.FAMILY | r.AHEAD | r.SECTION: """
        {family|fam|family medical} {history|hx|h / o}, fh, fhx, fmh, fmhx""",
    r.FAMILY | r.RELATIVE: """
        {|grand|step}{mother|father|parent|parents}, mom, mum, dad, grandma, grandpa, mgm, pgm,
        {brother|sister|sibling|son|daughter|aunt|uncle|cousin|niece|nephew|relative}{|s},
        grand{son|daughter}, wife, husband, spouse, family, family member{|s}""",
    # These look like cues and are not.
    r.MODIFIER: """
        not only, not just, no doubt, without doubt, whether or not, if not, no one,
        {gram|triple|false|culture|coagulase|rh|node|receptor} {negative|neg},
        negative {pressure|margins|predictive|inotrope|balance}, relative to,
        {partial|incomplete|near|near complete|slow} resolution of,
        {partially|nearly|almost|mostly|largely|incompletely} {|completely} resolved,
        as soon as possible, {if|when} possible, if {needed|necessary|tolerated}, high risk""",
    r.VERB: f"""
        not {_QUITE} {{|been}} {{resolved|subsided|gone|improved|improving|changed|controlled}},
        not {{resolve|improve|relieved|respond|responding|responsive|tolerate|go away}},
        not {{significantly|substantially}} changed, not previously {{seen|noted|present}},
        not {{seen|present|noted|visible}} {{previously|on prior|on the prior|on the previous}}""",
    r.PREPOSITION: f"""
        {_NOT} {{relieved|controlled|helped}} {{by|with}}, not {{limited|amenable}} to""",
}
