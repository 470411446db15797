"""How the analyses understand a sheet's columns."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import decomix
from analysis.cohort import arms, estimates_of, fractions
from decomix.cli.telling import notes_on_analysis, to_tell
from decomix.data.annotations import numbers, patients, time_and_event, variable

RANDOM = np.random.default_rng(0)


def sheet(**columns):
    return estimates_of(fractions(len(next(iter(columns.values())))), **columns)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["++", "-", "+", "+/-"], ("-", "+/-", "+", "++")),
        (["+", "\N{MINUS SIGN}", "--"], ("\N{MINUS SIGN}", "+")),
        (["positive", "negative", "-"], ("negative", "positive")),
        (
            ["a", "b", "-", "--", "[Not Available]", "not reported", "Not Reported/ Unknown", "[Discrepancy]"],
            ("a", "b"),
        ),
        (["None", "Indeterminate", "N.A."], ("None", "Indeterminate")),
        (["high", "low", "medium"], ("low", "medium", "high")),
        (["0.5", "0.25"], ("0.25", "0.5")),
    ],
)
def test_groups_gaps_and_their_order(values, levels):
    assert variable(sheet(x=values), "x").levels == levels


@pytest.mark.parametrize(
    ("title", "values", "groups"),
    [
        ("batch", [*range(1, 9), 10] * 6, True),
        ("b", [*range(1, 9), 10] * 6, True),
        ("b", [*range(101, 113)] * 4, True),
        ("b", [*range(30), 33] * 4, True),
        ("TMTplex_no", [*range(5, 90, 3), 5], True),
        ("run date", [*range(20200101, 20200131)] * 2, True),
        ("batch_rna", [*range(1, 40, 3)] * 2 + [50, 60, 70, 71], True),
        ("ki67", [*range(1, 40)] * 8, False),
        ("age_group", [1, 2, 3] * 4, True),
        ("grade", [1, 2, 3] * 4, True),
        ("age", [60, 61, 62, 63] * 6, False),
        ("AgeAtDiagnosis", RANDOM.integers(50, 65, 300), False),
        ("x", RANDOM.integers(40, 85, 500), False),
        ("lymph_nodes", [*range(12)] * 4, False),
        ("ki67", [*range(5, 60, 5)] * 4, False),
        ("run_order", range(1, 41), False),
    ],
)
def test_numbers_are_codes_or_a_measurement(title, values, groups):
    estimates = sheet(**{title: list(values)})
    assert bool(variable(estimates, title).levels) == groups
    assert not variable(estimates, title, continuous=[title]).levels
    assert variable(estimates, title, categorical=[title]).levels


def test_an_age_that_an_export_hides_is_its_bound():
    np.testing.assert_array_equal(numbers(sheet(AGE=[">89", ">=90", "45"]), "age").values, [90, 90, 45])


def test_a_factor_is_groups_in_its_own_order():
    dose = pl.Series(
        "dose", ["0.5", "12.5", "3.1", "control"] * 3, pl.Enum(["12.5", "unused", "control", "3.1", "0.5"])
    )
    estimates = sheet(dose=dose)
    estimates = replace(estimates, annotations=estimates.annotations.with_columns(dose))
    assert variable(estimates, "dose").levels == ("12.5", "control", "3.1", "0.5")
    assert variable(estimates, "dose", baseline="0.5").levels == ("0.5", "12.5", "control", "3.1")
    assert list(estimates.to_pandas("annotations")["dose"].cat.categories) == list(dose.dtype.categories)


def test_patients_come_from_a_column_or_from_barcodes():
    assert patients(sheet(Subject_ID=["c", "a", "b", "a"])).values.tolist() == [2, 0, 1, 0]
    assert patients(sheet(case=["yes", "no"] * 2)) is None
    names = ("TCGA-ZZ-0001-01", "TCGA-ZZ-0002-01", "TCGA-ZZ-0001-11")
    estimates = replace(estimates_of(fractions(3)), samples=names, annotations=pl.DataFrame({"sample": names}))
    assert patients(estimates).values.tolist() == [0, 1, 0]
    assert variable(estimates, "tissue").levels == ("normal", "tumor")


@pytest.mark.parametrize(
    ("title", "event", "censored"),
    [
        ("OS", "1.0", "0"),
        ("status", "2", "1"),
        ("died", "TRUE", "FALSE"),
        ("OS_STATUS", "1:DECEASED", "0:LIVING"),
        ("DSS_STATUS", "1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"),
        ("DFS_STATUS", "Recurred/Progressed", "DiseaseFree"),
        ("relapse", "Recurred", "Not recurred"),
        ("vital_status", "DOD", "AWD"),
        ("censored", "0", "1"),
        ("is_censored", "no", "yes"),
        ("CNSR", "0", "1"),
        ("censored", "dead", "alive"),
        ("not_censored", "1", "0"),
        ("alive", "0", "1"),
        ("relapse_free", "no", "yes"),
        ("progression_free_status", "1", "0"),
        ("Censor (alive=0; dead=1)", "1", "0"),
        ("Survival status (1, dead; 0, alive)", "1", "0"),
        ("status (1=dead, 2=alive)", "1", "2"),
        ("death (1=yes, 2=no)", "1", "2"),
        ("relapse (yes=0, no=1)", "0", "1"),
        ("Death (yes/no)", "yes", "no"),
        ("censored (0=no)", "0", "1"),
        ("dead1_alive0", "1", "0"),
        ("status_0dead_1alive", "0", "1"),
        ("OSCNSR", "0", "1"),
        ("PFSCensored", "0", "1"),
        ("uncensored", "1", "0"),
        ("isalive", "0", "1"),
        ("Survives", "no", "yes"),
        ("recurrence", "Y", "N"),
        ("status", "TRUE", "FALSE"),
        ("status", "2 - Dead", "1 - Alive"),
    ],
)
def test_events_are_never_inverted(title, event, censored):
    estimates = sheet(t=[1, 2, 3, 4], **{title: [event, censored, censored, "unknown"]})
    np.testing.assert_array_equal(time_and_event(estimates, ["t"], title)[1].values, [1, 0, 0, np.nan])


@pytest.mark.parametrize(
    ("title", "values", "others"),
    [
        ("censor", "1 0 0", {}),
        ("cens", "1 0 0", {}),
        ("os_cen", "1 0 0", {}),
        ("local control", "1 0 0", {}),
        ("5y OS", "yes no no", {}),
        ("in follow-up", "yes no no", {}),
        ("oscensor", "1 0 0", {}),
        ("no_relapse", "1 0 0", {}),
        ("relapsefree", "1 0 0", {}),
        ("lost_to_followup", "1 0 0", {}),
        ("disease_free", "1 0 0", {}),
        ("survival", "yes no no", {}),
        ("censored", "1 2 2", {}),
        ("status", "2 1 0", {}),
        ("status", "1 2 2", {"vital": ["Dead", "Alive", "Alive"]}),
        ("outcome", "DOD DOC NED", {}),
    ],
)
def test_a_column_that_reads_either_way_is_a_question(title, values, others):
    estimates = sheet(t=[1, 2, 3], **{title: values.split()}, **others)
    with pytest.raises(decomix.InputError, match="--event-value"):
        time_and_event(estimates, ["t"], title)
    assert time_and_event(estimates, ["t"], title, values.split()[:1])[1].values.tolist() == [1, 0, 0]


@pytest.mark.parametrize("flags", [[1, 0, 0], [0, 1, 1]])
def test_another_column_settles_the_question(flags):
    estimates = sheet(t=[1, 2, 3], censor=flags, vital=["Dead", "Alive", "Alive"])
    assert time_and_event(estimates, ["t"], "censor")[1].values.tolist() == [1, 0, 0]


def test_survivors_without_a_mark_are_not_dropped():
    with pytest.raises(decomix.InputError, match="marks only events, and 2 samples with a time"):
        time_and_event(sheet(t=[1, 2, 3, 4], died=["yes", None, "yes", None]), ["t"], "died")


STATUS = {"vital_status": ["Dead", "Alive", "Dead", "Alive"]}
GDC = {"demographic.days_to_death": [10, "--", 30, "--"], "diagnoses.days_to_last_follow_up": [5, 20, "--", 40]}
ISO = {
    "diagnosis_date": ["2020-01-01"] * 4,
    "date_of_death": ["2020-01-11", None, "2020-01-31 00:00:00", None],
    "last_contact": [None, "2020-01-21", None, "2020-02-10"],
}


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        (GDC, "days_to_death vital_status"),
        (GDC, "days_to_last_follow_up vital_status"),
        (GDC | {"demographic.days_to_death": [10, 0, 30, 0]}, "days_to_death vital_status"),
        (GDC | {"demographic.days_to_death": [10, 9999, 30, 9999]}, "days_to_death vital_status"),
        ({"survival_days": [10, 0, 30, 0], "last_contact_days": [9, 20, 9, 40]}, "survival_days vital_status"),
        (GDC, "days_to_last_follow_up days_to_death"),
        (
            {"death_days_to": [10, None, 30, None], "last_contact_days_to": [None, 20, None, 40]},
            "death_days_to vital_status",
        ),
        (
            {"days_to_death": [10, None, 30, None], "followup_weeks": [1, 20 / 7, 1, 40 / 7]},
            "days_to_death vital_status",
        ),
        ({"a": [10, None, 30, None], "b": [1, 20, 1, 40]}, "b a vital_status"),
        ({"os_days": [10, 20, 30, 40], "days_to_death": [99, None, 99, None]}, "os_days vital_status"),
        (
            {"to_death(days)": [10, None, 30, None], "to_last_contact(day)": [5, 20, 5, 40]},
            "to_last_contact(day) vital_status",
        ),
        ({"a": ["01JAN2020"] * 4, "b": ["11JAN2020", "21JAN2020", "31JAN2020", "10FEB2020"]}, "a b vital_status"),
        (ISO, "date_of_death vital_status"),
        (ISO, "diagnosis_date last_contact vital_status"),
        (ISO, "diagnosis_date date_of_death"),
        ({"a": ["01/01/2020"] * 4, "b": ["11/01/2020", "21/01/2020", "31.1.20", "10-Feb-2020"]}, "a b vital_status"),
        ({"a": ["1/1/20"] * 4, "b": ["1/11/20", "1/21/20", "1/31/20", "2/10/20"]}, "a b vital_status"),
        ({"start date": [43831] * 4, "end_date": [43841, 43851, 43861, 43871]}, "end_date vital_status"),
    ],
)
def test_every_sample_gets_its_time(columns, names):
    *times, event = names.split()
    time, happened = time_and_event(sheet(**STATUS, **columns), times, event)
    np.testing.assert_allclose(time.values, [10, 20, 30, 40])
    assert happened.values.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("columns", "times", "message"),
    [
        (
            {"days_to_death": [10, None, 30, None]},
            ["days_to_death"],
            "2 of the 2 samples without an event have no time",
        ),
        ({"t": [None, 20, None, 40]}, ["t"], "2 of the 2 samples with an event have no time"),
        ({"a": [0, 0, 1, 1], "b": [5, 6, 7, 8]}, ["a", "b"], "both have times"),
        ({"t": ["1.284", "561", "2.050", "62"]}, ["t"], "the point in '1.284' could mark decimals or thousands"),
        ({"end": ["2020-01-02"] * 4}, ["end"], "START,END,EVENT"),
        ({"a": ["01/02/2020"] * 4, "b": ["03/04/2021"] * 4}, ["a", "b"], "the day or the month first"),
        ({"a": ["2021-01-01"] * 4, "b": ["2020-01-01"] * 4}, ["a", "b"], "cannot be negative"),
    ],
)
def test_times_that_would_mislead_are_refused(columns, times, message):
    with pytest.raises(decomix.InputError, match=message):
        time_and_event(sheet(**STATUS, **columns), times, "vital_status")


def test_titles_may_hold_commas():
    columns = {"Overall survival, days": range(1, 13), "Survival status (1, dead; 0, alive)": [1, 1, 0] * 4}
    for survival in ",".join(columns), list(columns):
        assert decomix.analyze(sheet(**columns), survival=survival, clusters=2).survival.event.values.sum() == 8


def test_the_terminal_says_how_columns_were_read_and_who_was_left_out():
    estimates = sheet(
        arm=["[Not Available]", *arms(12)[1:]],
        age=RANDOM.permutation(12) + 50,
        patient=np.arange(12) // 2,
        days_to_last_followup=[*range(1, 11), -7, 9],
        censored=[0, 0, 1] * 4,
    )
    estimates.fitted[:, 1] = np.nan
    result = decomix.analyze(estimates, by="arm", adjust="age", survival="days_to_last_followup,censored", clusters=2)
    said = "\n".join(to_tell(notes_on_analysis(result), verbose=False))
    for part in (
        "'arm' holds 2 groups: a (5), b (6); missing in 1 ('[Not Available]').",
        "'age' holds a measurement, from 50 to 61.",
        "censored '0' is an event, and '1' is censored",
        "Groups, on 10 of 12 samples: Left out 1 sample with no arm: S000.",
        "Groups, Survival, on 10 of 12 samples: Left out 1 sample with no usable estimates: S001.",
        "no usable estimates",
        "Survival, on 10 of 12 samples: Left out 1 sample with no days_to_last_followup: S010.",
        "10 samples are of 5 patients",
    ):
        assert said.count(part) == 1, said
