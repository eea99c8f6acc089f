import gzip
import json
import shutil

import pandas as pd
import pytest

import phenoloom as ph
from tests.sources.hospital_files import account, codes, person, read_raw, rows

SNOMED, RXNORM = "http://snomed.info/sct", "http://www.nlm.nih.gov/research/umls/rxnorm"
ICD10, ICD9 = "http://hl7.org/fhir/sid/icd-10-cm", "http://hl7.org/fhir/sid/icd-9-cm"


def concept(*codings):
    return {"coding": [{"system": system, "code": code} for system, code in codings]}


def resource(kind, identity, **fields):
    return {"resourceType": kind, "id": identity, "subject": {"reference": "Patient/p"}, **fields}


def condition(code, **fields):
    return resource("Condition", code, code=concept((SNOMED, code)), **fields)


def request(identity, **fields):
    return resource("MedicationRequest", identity, authoredOn="2020-01-01T12:00:00Z", **fields)


def export(folder, *resources):
    lines = [{"resourceType": "Patient", "id": "p"}, STAY, *resources]
    (folder / "all.ndjson").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


IN_STAY = {"encounter": {"reference": "Encounter/stay"}}
STAY = resource(
    "Encounter",
    "stay",
    period={"start": "2020-01-01T08:00:00-05:00", "end": "2020-01-05T10:00:00-05:00"},
    **{"class": {"code": "IMP"}},
)
DISCHARGE = "2020-01-05 15:00:00"


def test_types_are_told_by_the_line_and_logs_are_counted(tmp_path):
    export(tmp_path, condition("1"), resource("CarePlan", "c"))
    (tmp_path / "log.ndjson").write_text('{"eventId": "kickoff"}\nplain words\n')
    (tmp_path / "export.log").write_text("started\n")
    with gzip.open(tmp_path / "Patient.ndjson.gz", "wt") as misnamed:
        misnamed.write(json.dumps(condition("2")) + "\n\n")
    events = read_raw(tmp_path)
    assert codes(events) == ["SNOMED/1", "SNOMED/2"]
    assert account(events, "other lines") == (0, {"not a resource": 2, "CarePlan is not read": 1})
    zipped = read_raw(shutil.make_archive(tmp_path.parent / "export", "zip", tmp_path))
    pd.testing.assert_frame_equal(zipped.to_pandas(), events.to_pandas())


def test_what_did_not_happen_is_dropped(tmp_path):
    drug = {"medicationCodeableConcept": concept((RXNORM, "1"))}
    events = read_raw(
        export(
            tmp_path,
            condition("kept", verificationStatus=concept(("", "confirmed"))),
            condition("a", verificationStatus=concept(("", "refuted"))),
            condition("b", verificationStatus=concept(("", "entered-in-error"))),
            resource("Procedure", "c", status="not-done", code=concept((SNOMED, "c"))),
            request("d", status="cancelled", **drug),
            request("e", status="draft", **drug),
            request("f", status="active", doNotPerform=True, **drug),
            request("g", status="entered-in-error", **drug),
            request("h", status="stopped", **drug),
        )
    )
    assert codes(events) == ["RxNorm/1", "SNOMED/kept"]
    assert account(events, "Condition") == (1, {"entered in error": 1, "refuted": 1})
    assert account(events, "MedicationRequest")[0] == 1


def test_several_codings_are_one_fact_in_any_order(tmp_path):
    both = (SNOMED, "38341003"), (ICD10, "i10")
    events = read_raw(
        export(
            tmp_path,
            resource("Condition", "a", code=concept(*both)),
            resource("Condition", "b", code=concept(*both[::-1])),
            resource("Condition", "c", code={"text": "Sore  Knee"}),
            resource("Procedure", "d", code=concept((ICD9, "9604")), category=concept(("", "x"))),
        )
    )
    assert codes(events) == ["ICD10CM/I10", "ICD10CM/I10", "ICD9Proc/96.04", "sore knee"]


def test_medications_resolve_inside_the_export(tmp_path):
    def medication(identity, **fields):
        return {"resourceType": "Medication", "id": identity, **fields}

    def pointing(identity, reference, **fields):
        return request(identity, medicationReference={"reference": reference}, **fields)

    parts = [
        {"itemReference": {"reference": "Medication/m"}},
        {"itemCodeableConcept": concept((RXNORM, "part"))},
    ]
    events = read_raw(
        export(
            tmp_path,
            medication("m", code=concept((RXNORM, "listed"))),
            medication("mix", ingredient=parts),
            request("a", medicationCodeableConcept=concept((RXNORM, "inline"))),
            pointing("b", "#m", contained=[medication("m", code=concept((RXNORM, "contained")))]),
            pointing("c", "Medication/m/_history/2"),
            pointing("d", "urn:uuid:m"),
            pointing("e", "https://example.invalid/fhir/Medication/m"),
            pointing("f", "https://example.invalid/fhir/Medication/elsewhere"),
            pointing("g", "Medication/mix"),
        )
    )
    expected = ["contained", "inline", *["listed"] * 4, "part"]
    assert codes(events) == [f"RxNorm/{code}" for code in expected]
    assert (events.source_row >= 0).sum() == 2
    assert account(events, "MedicationRequest") == (6, {"its Medication is not in the export": 1})


def test_an_event_is_known_at_the_end_of_its_period_or_encounter(tmp_path):
    listed = {"category": [concept(("", "problem-list-item"))]}
    events = read_raw(
        export(
            tmp_path,
            condition("year", onsetDateTime="2016"),
            condition("month", onsetDateTime="2016-02"),
            condition("backdated", onsetDateTime="2010-01-01", recordedDate="2018-03-04"),
            condition("undated", **IN_STAY),
            condition("billed", onsetDateTime="2020-01-01T14:00:00Z", **IN_STAY),
            condition("listed", recordedDate="2020-01-01T14:00:00+00:00", **listed, **IN_STAY),
            condition("nowhere"),
        )
    )
    # The hospital is five hours behind UTC, so its days end at 05:00.
    assert rows(events, "code", "time", "known_time") == [
        ("SNOMED/backdated", "2010-01-01 00:00:00", "2018-03-05 04:59:59.999999"),
        ("SNOMED/billed", "2020-01-01 14:00:00", DISCHARGE),
        ("SNOMED/listed", "2020-01-01 14:00:00", "2020-01-01 14:00:00"),
        ("SNOMED/month", "2016-02-01 00:00:00", "2016-03-01 04:59:59.999999"),
        ("SNOMED/nowhere", "", ""),
        ("SNOMED/undated", DISCHARGE, DISCHARGE),
        ("SNOMED/year", "2016-01-01 00:00:00", "2017-01-01 04:59:59.999999"),
    ]


def test_the_newest_copy_of_a_resource_counts(tmp_path):
    def copy(updated, **fields):
        return condition("1", meta={"lastUpdated": updated}, **fields)

    withdrawn = copy("2021-01-01T00:00:00Z", verificationStatus=concept(("", "refuted")))
    events = read_raw(export(tmp_path, withdrawn, copy("2020-01-01T00:00:00Z"), condition("2")))
    assert codes(events) == ["SNOMED/2"]


def test_a_ward_within_a_stay_is_no_stay_and_a_death_ends_the_stay(tmp_path):
    ward = STAY | {"id": "icu", "partOf": {"reference": "Encounter/stay"}}
    dead = {"resourceType": "Patient", "id": "p", "deceasedDateTime": "2020-01-05"}
    lactate = {"code": concept(("http://loinc.org", "1-1")), "effectiveDateTime": "2020-01-02"}
    lactate["encounter"] = {"reference": "Encounter/icu"}
    events = read_raw(
        export(
            tmp_path,
            ward,
            dead | {"meta": {"lastUpdated": "2021-01-01T00:00:00Z"}},
            resource("Observation", "a", interpretation=[concept(("", "H"))], **lactate),
            resource("Observation", "b", interpretation=[concept(("", "N"))], **lactate),
        )
    )
    assert events.stays[["visit_id", "died"]].values.tolist() == [["stay", True]]
    assert person(events, "p", "death_time") == "2020-01-05 23:59:59.999999"
    assert rows(events, "code", "visit_id") == [("LOINC/1-1/abnormal", "stay")]


def test_a_line_that_is_cut_short_is_refused_without_quoting_it(tmp_path):
    with (export(tmp_path, condition("1")) / "all.ndjson").open("a") as file:
        file.write('{"resourceType": "Patient", "name": "Secret')
    with pytest.raises(ph.InputError, match=r"all\.ndjson.*not valid JSON") as refusal:
        read_raw(tmp_path)
    assert "Secret" not in str(refusal.value)


def test_a_date_that_does_not_parse_is_refused(tmp_path):
    with pytest.raises(ph.InputError, match=r"Condition.*last spring"):
        read_raw(export(tmp_path, condition("1", onsetDateTime="last spring")))
