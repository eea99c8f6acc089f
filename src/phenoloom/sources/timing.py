"""SQL for when an event became known, the same for every hospital format."""

# A code of a stay that has not ended is not final, so no prediction may use it.
NEVER = "TIMESTAMP '9999-12-31 00:00:00'"


def last_moment(time: str) -> str:
    """The end of the day for a time at midnight, which is how a date alone is stored."""
    return f"(CASE WHEN {time} = date_trunc('day', {time}) THEN {_day_end(time)} ELSE {time} END)"


def known_at_discharge(events: str, visits: str, stays: str, billed: str = "true") -> str:
    """The query `events`, with its `billed` rows known only when their visit and stay are over.

    `events` has patient_id, visit_id, time and known_time. `visits` has one row for each
    patient_id and visit_id, with its "end"; `stays` has patient_id, start and "end". An event
    without a time takes its visit's end. One dated during a stay waits for that stay even if it
    names no visit.
    """
    by_visit = f"""
        SELECT e.* REPLACE (
            coalesce(e.time, v."end") AS time,
            CASE WHEN e.time IS NOT NULL AND NOT ({billed}) THEN e.known_time
                 WHEN e.known_time = {_day_end('v."end"')} THEN greatest(e.time, v."end")
                 ELSE greatest(e.known_time, v."end") END AS known_time)
        FROM ({events}) e LEFT JOIN {visits} v USING (patient_id, visit_id)"""
    return f"""
        SELECT e.* REPLACE (
            CASE WHEN ({billed}) AND s.open_until > e.known_time THEN s.open_until
                 ELSE e.known_time END AS known_time)
        FROM ({by_visit}) e ASOF LEFT JOIN ({_open_spans(stays)}) s
          ON e.patient_id = s.patient_id AND e.known_time > s.opened"""


def stays_with_deaths(stays: str, people: str) -> str:
    """Stays for Events. One ends in death if it says so, or if the death falls within it.

    `stays` has patient_id, visit_id, start, "end" and died; `people` has death_time.
    """
    return f"""
        SELECT s.patient_id, s.visit_id, s.start, s."end",
            CASE WHEN s.died THEN true WHEN s."end" IS NULL THEN NULL
                 ELSE coalesce(p.death_time >= s.start AND (p.death_time <= s."end"
                     OR s.died IS NULL AND p.death_time = {_day_end('s."end"')}), false) END AS died
        FROM {stays} s LEFT JOIN {people} p USING (patient_id)"""


def _day_end(time: str) -> str:
    return f"(date_trunc('day', {time}) + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND)"


def _open_spans(stays: str) -> str:
    """For each admission, until when some stay is open. One without an end lasts to the next."""
    return f"""
        SELECT patient_id, start AS opened,
            max(closed) OVER (PARTITION BY patient_id ORDER BY start) AS open_until
        FROM (SELECT patient_id, start, coalesce(max("end"),
                  lead(start) OVER (PARTITION BY patient_id ORDER BY start), {NEVER}) AS closed
              FROM {stays} WHERE start IS NOT NULL GROUP BY patient_id, start)"""
