"""True values are written down in every way, and filters are checked against the true values."""

from contextlib import suppress
from datetime import date, timedelta

import numpy as np
from dateutil.relativedelta import relativedelta
from hypothesis import given
from hypothesis import strategies as st

from citp_dask import InputError
from citp_dask.confidence.population import _leaders
from citp_dask.gallery.filters.ages import Age
from tests.gallery.filters.tables import outcome, table

unknown = st.sampled_from(["", "?", "None", "N/A", "unknown", "NULL", "-"])
days = st.dates(date(1945, 1, 1), date(2025, 12, 31))
CLEAR_DATES = ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d"]
NUMERIC_DATES = {
    "day-first": ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%y"],
    "month-first": ["%m/%d/%Y", "%m/%d/%y 12:30 PM"],
}


def check(data, where, records, order=None):
    """`records` has whether each truly fits, and its exact and its vague spellings."""
    rows = []
    for fits, exact, vague in records:
        is_exact = data.draw(st.booleans())
        cell = data.draw(st.sampled_from(exact) if is_exact else st.sampled_from(vague) | unknown)
        rows.append((cell, fits, is_exact))
    passes = outcome(where, [cell for cell, *_ in rows], order).passes
    for (cell, fits, is_exact), kept in zip(rows, passes, strict=True):
        assert kept == fits or (kept and not is_exact), (where, cell)


@given(st.data(), st.lists(st.integers(10, 90), min_size=1), st.integers(10, 90), st.integers(0, 9))
def test_ages(data, ages, low, width):
    high = low + width
    wanted = range(low, high + 1)
    where, fits = data.draw(
        st.sampled_from(
            [
                *((f"age={low}{mark}{high}", wanted) for mark in ("..", "-", " to ")),
                ({"age": (low, high)}, wanted),
                (f"age={low}", [low]),
                (f"age={low},{high}", [low, high]),
                (f"age={low}-{high},70-75", [*wanted, *range(70, 76)]),
                (f"age>{low}", range(low + 1, 99)),
                (f"age!={low}", set(range(99)) - {low}),
            ]
        )
    )
    records = [
        (
            age in fits,
            [f"{age}", f"{age}.0", f"{age},0", f" {age} years", f"{age / 10}e1"],
            [
                *(f"{age - 3}-{age + 4}", f"about {age + 2}", f"~{age - 1}", f"{age - 5}+"),
                *(f"{age // 10}0s", f"under {age + 1}", f"{age + 7}; {age}", f"{age + 1}?"),
            ],
        )
        for age in ages
    ]
    check(data, where, records)


@given(st.data(), st.lists(st.floats(140, 210), min_size=1), st.integers(58, 76), st.integers(0, 6))
def test_heights(data, heights, low, width):
    def feet(inches):
        return "{}'{}\"".format(*divmod(inches, 12))

    records = []
    for cm in heights:
        inches, metres = round(cm / 2.54), f"{cm / 100:.2f}"
        exact = [feet(inches), f"{inches} in", f"{inches}", "{}{:02}".format(*divmod(inches, 12))]
        vague = [f"{cm:.0f} cm", f"{cm:.0f}", metres, f"{metres.replace('.', ',')} m"]
        if low <= cm / 2.54 <= low + width:
            records.append((True, exact, vague))
        else:
            records.append((low <= inches <= low + width, exact, ["tall"]))
    check(data, f"height={feet(low)}..{feet(low + width)}", records)


@given(st.data(), st.lists(days, min_size=1), days, days, st.sampled_from(list(NUMERIC_DATES)))
def test_dates(data, born, one, other, order):
    low, high = sorted([one, other])
    records = [
        (
            low <= day <= high,
            [day.strftime(form) for form in CLEAR_DATES + NUMERIC_DATES[order]],
            [day.strftime(form) for form in ("%Y", "%Y-%m", "%b %Y", "1950-01-01; %Y-%m-%d")],
        )
        for day in [*born, low, high + timedelta(1)]
    ]
    where = data.draw(st.sampled_from([f"dob={low}..{high}", {"dob": (str(low), str(high))}]))
    check(data, where, records, order)


marks = st.sampled_from(["tat neck", "tat l arm", "scar neck", "scar l cheek", "mole"])


@given(st.data(), st.lists(st.lists(marks, min_size=1), min_size=1), marks)
def test_lists_of_words(data, people, wanted):
    records = [
        (
            wanted in own,
            [mark.join(own).upper() for mark in (";", "; ", ", ", "|", "/", "\n", " and ")],
            ["; ".join([*own[1:], "?"]), "; ".join(mark.split()[0] for mark in own)],
        )
        for own in people
    ]
    check(data, f"marks={wanted}", records)


@given(
    st.lists(st.tuples(days, st.integers(400, 20_000), st.integers(0, 3)), min_size=1),
    st.integers(15, 70),
    st.integers(0, 5),
    st.dates(date(2000, 1, 1), date(2026, 12, 31)),
)
def test_age_at_the_offence(people, years, margin, on):
    # Two more people have their birthday on the edge of the wanted ages.
    edge = on.replace(day=min(on.day, 28)) - relativedelta(years=years + margin + 1)
    people = [*people, (edge, 9000, 3), (edge + timedelta(4), 9000, 3)]

    def age(born, day):
        return day.year - born.year - ((day.month, day.day) < (born.month, born.day))

    booked = [born + timedelta(lived) for born, lived, _ in people]
    photos = table(
        dob=[str(born) if known & 1 else "" for born, _, known in people],
        age=[
            str(age(p[0], day)) if p[2] & 2 else "" for p, day in zip(people, booked, strict=True)
        ],
        booked=list(map(str, booked)),
    )
    passes = Age(years, on, margin).apply(photos, None).passes
    for (born, _, known), kept in zip(people, passes, strict=True):
        off = abs(age(born, on) - years) - margin
        if off <= 0 or not known:
            assert kept
        elif off > (0 if known & 1 else 1):  # An age places a birth within a year only.
            assert not kept


scraps = st.lists(
    st.sampled_from(
        [*"0159.,-+/;:' \"<>?e\0\n\u00b2\u0663", "..", "12", "2016", "mar", "cm", "to", "+-", "n/a"]
    ),
    max_size=8,
).map("".join)


@given(st.lists(scraps | st.text(), min_size=1), scraps, st.sampled_from(["x", "height"]))
def test_any_text_is_filtered_or_refused_and_a_value_fits_itself(cells, value, column):
    for where in "30", "5'8\"..6'", "1990-01-01..", "blue":
        assert outcome({column: where}, [*cells, ""], "day-first").passes[-1]
    with suppress(InputError):
        assert outcome({column: value}, [*cells, value], "day-first").passes[-1]


@given(
    st.integers(0, 999), st.integers(1, 3000), st.sampled_from([0, 0.5, 0.99]), st.integers(1, 9)
)
def test_hidden_photos_displace_nobody_from_the_list(seed, size, hidden, top):
    random = np.random.default_rng(seed)
    scores, person = random.normal(size=size).round(1), random.integers(0, size // 5 + 1, size)
    scores[random.random(size) < hidden] = -np.inf
    best = {}
    for row in np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]:
        best.setdefault(person[row], row)
    expected = list(best.values())[:top]
    assert _leaders(scores, person, len(expected)).tolist() == expected
