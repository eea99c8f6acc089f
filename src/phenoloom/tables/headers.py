"""Column headers: their spelling, and finding their row under a title."""

import re
from collections.abc import Iterable, Sequence

# Headers that mean the same, best first.
PATIENT = ("patient_id", "subject_id", "person_id", "patient", "pat_id", "member_id", "mrn")
VISIT = (
    *("visit_id", "encounter_id", "hadm_id", "visit_occurrence_id", "admission_id", "claim_id"),
    *("stay_id", "visit", "encounter"),
)
TIME = (
    *("time", "datetime", "timestamp", "date", "event_time", "event_datetime", "event_date"),
    *("service_date", "visit_date", "encounter_date", "start_time", "start_date", "charttime"),
    *("chartdate", "admission_date", "admit_date"),
)
HEADER_SEARCH_ROWS = 100


def normalise(header: str) -> str:
    """Lower case with underscores: "Patient ID " becomes "patient_id"."""
    return re.sub(r"[\W_]+", "_", header.lower()).strip("_")


def header_key(header: str) -> str:
    """What two spellings of a header share: "PatientID" matches "patient_id"."""
    return normalise(header).replace("_", "")


def find_header(rows: Sequence[Sequence[str]], expect: Iterable[str]) -> tuple[int, int]:
    """The position of the header among a table's first rows, and its number of known headers."""
    known = {header_key(name) for name in (*expect, *PATIENT, "modality", "code")}
    hits = [len(known & {header_key(cell) for cell in row if len(cell) < 80}) for row in rows]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest = max(filled, default=0)
    first_wide = next((at for at, cells in enumerate(filled) if 2 * cells > widest), 0)
    best = max(hits, default=0)
    if best > 1 or (best and hits[first_wide]):
        return (hits.index(best) if best > 1 else first_wide), best
    # One known word may be a cell of the title or of the data, so it must head a full row.
    for at in range(min(first_wide + 5, len(rows))):
        if hits[at] and 2 * filled[at] > widest:
            return at, best
    return first_wide, 0
