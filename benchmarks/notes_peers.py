"""medspaCy and negspacy behind one call each. Imports nothing of phenoloom, so that it can run
in an environment of its own: `python notes_peers.py PEER JOB.json` prints its results as JSON."""

import json
import sys
import time
from pathlib import Path


def medspacy_pipeline(terms):
    """Its default sentence splitter, matcher and ConText rules."""
    import medspacy
    from loguru import logger
    from medspacy.ner import TargetRule

    logger.remove()  # Its sentence splitter logs every token.
    nlp = medspacy.load()
    nlp.get_pipe("medspacy_target_matcher").add([TargetRule(term, "TERM") for term in terms])
    return nlp, nlp.get_pipe("medspacy_context"), lambda entity: entity._.is_negated


def negspacy_pipeline(terms):
    """Its clinical term set on the quickest spaCy pipeline: no statistical model."""
    import negspacy.negation  # noqa: F401 (registers "negex")
    import spacy
    from negspacy.termsets import termset

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    ruler = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
    ruler.add_patterns([{"label": "TERM", "pattern": term} for term in terms])
    rules = nlp.add_pipe("negex", config={"neg_termset": termset("en_clinical").get_patterns()})
    return nlp, rules, lambda entity: entity._.negex


def measure(peer: str, job: dict) -> dict:
    """`job` has `terms`, `notes`, and `sentences` as (sentence, start, stop) of a phrase."""
    build = {"medspacy": medspacy_pipeline, "negspacy": negspacy_pipeline}[peer]
    nlp, rules, is_negated = build(job["terms"])
    started = time.perf_counter()
    mentions = sum(len(document.ents) for document in nlp.pipe(job["notes"]))
    seconds = time.perf_counter() - started

    negated = []
    with nlp.select_pipes(enable=nlp.pipe_names[0]):
        for sentence, start, stop in job["sentences"]:
            document = nlp(sentence)
            phrase = document.char_span(start, stop, "TERM", alignment_mode="expand")
            document.ents = [phrase] if phrase else []
            negated.append(any(is_negated(entity) for entity in rules(document).ents))
    return {"seconds": seconds, "mentions": mentions, "negated": negated}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], json.loads(Path(sys.argv[2]).read_bytes()))))
