from datetime import date

import pytest

from citp_dask import InputError
from tests.gallery.filters.tables import outcome, passing

UNKNOWN = ["", "?", "-", "U", "Unknown", "N/A", "None", "NULL", "NaN", "#N/A", "not recorded"]
CASES = [
    ("sex=F", ["f", " F ", "Female", "M/F", "2"], ["M", "male"]),
    ("sex != m", ["F"], ["M", "Male"]),
    ("eyes=blue, green", ["Blue", "green", "light blue", "grey-green", "brown?"], ["brown"]),
    ("eyes!=brown,black", ["blue", "brown/green", "brown-green"], ["Brown", "black; brown"]),
    ("hair=dark brown", ["Dark  Brown", "brown", "brown (dark)"], ["light brown", "black"]),
    ("marks=TAT NECK", ["TAT L ARM; TAT NECK", "a|tat neck", "a; ?"], ["TAT ARM; SCAR NECK", "a;"]),
    ("hair=black", ["BLK", "BLK/GRY"], ["BRO", "BLN", "blond"]),
    ("marks=TAT L ARM", ["tattoo (left arm)"], ["tattoo (right arm)"]),
    ("town=Le\u00f3n", ["Leo\u0301n", "LEON"], ["Lyon", "Leonberg"]),
    ("glasses=yes", ["Y", "TRUE", "1", "reading"], ["N", "no", "False", "0"]),
    ("glasses=N", ["no", "0"], ["Yes", "1"]),
    ("booking=2016-000014", ["2016-000014"], ["2016-000015", "2025-000230"]),
    ("size=10,large", ["10", "Large"], []),
    ("age=30", ["30", "30.0", "3e1", "25-35", "about 30", "30s", "30 years", "21+"], ["31", "300"]),
    ("age=25..40", ["25", "40", "20 to 26", "about 50", "2001-02-03"], ["24", "41\u201350", "<25"]),
    ("age=25-40", ["30", "adult", "18; 30"], ["41", "18; 50"]),
    ("age=20-25,30-35", ["22", "35"], ["27", "36"]),
    ("age=20,25-30", ["20", "27"], ["22"]),
    ("age=30+-5", ["25", "35"], ["24", "36"]),
    ("age!=30", ["31", "25-35"], ["30"]),
    ("age>25", ["25.5"], ["25", "3"]),
    ("age=<25", ["25"], ["26"]),
    ("age<=25", ["25", "3"], ["100"]),
    ("style=1,2", ["1", "2", "3,2,4"], ["3"]),
    ("weight=70,5..80", ["70,5", "79,9", "75 kg"], ["70,4", "7", "81 kg"]),
    ("weight=60..80kg", ["154 lbs", "70"], ["200 lbs", "90 kg"]),
    ("fine=1000..2000", ["1,500", "1.5E+03", "1 500", "1,999.50"], ["15", "2,000.50"]),
    ("fine=1000..2000", ["1.500", "1.999,50"], ["1,5", "1,500"]),
    ("ratio>=1.9", ["1.900"], ["1.750"]),
    ("height=5'8\"..6'0\"", ["5'10\"", "6'", "5 ft 8", "178", "1,78 m", "70", "510"], ["6'1\""]),
    ("height=5\u20198\u201d-6\u2019", ["173 cm", "5-10", "5.9"], ["5'7\"", "171", "1.90", "601"]),
    ("height=170-180 cm", ["5'7\"", "5' 11''", "1.80"], ["5'6\"", "181"]),
    ("height=1,70..1,80", ["1,75", "1.8", "175", "5'9\""], ["1,69", "1,85", "190"]),
    ("height=1,75", ["1,75", "175"], ["1,90", "75"]),
    ("height>1.75", ["1.76"], ["1.75", "175"]),
    (
        "dob=1991-01-01..2001-12-31",
        ["02/27/1996", "27 Feb 1996", "27-FEB-96", "February 27th, 1996", "19960227", "2001"],
        ["12/31/1990", "01/01/02", "2002-01-01T00:00:00Z", "Jan 2002", "1990/12/31 11:59 PM"],
    ),
    ("dob>=1980-01-01", ["1900-01-01", "0000-00-00", "31/02/1970", "1970; 1981"], ["1979-12-31"]),
    ("dob=1990..1995", ["1995-12-31", "31.12.1995"], ["1996-01-01"]),
    ("dob=1996-03-04", ["03/04/1996", "1996-03"], ["04/03/1996", "12/31/1996"]),
    ("dob=1996-03-04", ["04/03/1996"], ["03/04/1996", "31/12/1996"]),
    ("dob=1996-03-04", ["03/04/1996", "04/03/1996"], ["31/12/1996", "12/31/1996"]),
    ("dob=03/04/1996..12/31/1996", ["1996-03-04"], ["1996-03-03"]),
    ({"dob": ("1990-01-01", "1999-12-31")}, ["1995-05-05"], ["2000-01-01"]),
    ({"dob": (date(1990, 1, 1), None)}, ["1995-05-05"], ["1989-01-01"]),
    ({"age": (25, None)}, ["25"], ["24"]),
    ({"age": [25, 40]}, ["40"], ["30"]),
    ({"age": range(25, 28)}, ["27"], ["28"]),
    ({"eyes": ("blue", "green")}, ["green"], ["brown"]),
    ({"glasses": True}, ["Y"], ["N"]),
    ({"town": "Ely, Cambs"}, ["ely, cambs"], ["Bath"]),
]


@pytest.mark.parametrize(("where", "kept", "dropped"), CASES, ids=[str(c[0]) for c in CASES])
def test_conditions(where, kept, dropped):
    assert passing(where, kept + dropped + UNKNOWN) == kept + UNKNOWN


@pytest.mark.parametrize(
    "where",
    [
        *("age", "age=", "age= ", "age=,", "age>old", "age=40..25", "age=40-25", "age=about 30"),
        *("age=1..2001-02-03", "age=2001-02-30", "age=..", {"age": None}, {"age": (None, None)}),
    ],
)
def test_a_condition_that_cannot_be_read_is_refused(where):
    with pytest.raises(InputError, match=r"filter.*age"):
        passing(where, ["30", "31"])


def test_dates_in_an_order_that_nothing_settles_are_refused_by_name():
    cells = ["03/04/1996", "04/03/1996"]
    with pytest.raises(InputError, match=r"column dob has dates such as 03/04/1996.*--date-order"):
        passing("dob=1996-03-04", cells)
    assert passing("dob=1996-03-04", cells, "month-first") == cells[:1]
    assert passing("dob=1996-03-04", cells, "day-first") == cells[1:]
    with pytest.raises(InputError, match="filter dob=03/04/1996 has dates"):
        passing("dob=03/04/1996", ["1996-03-04"])


@pytest.mark.parametrize(
    ("where", "cells", "warning"),
    [
        ("sex=w", ["F", "M"], "No known value fits the filter sex=w"),
        (
            "age=30",
            ["30", "about 30"],
            "not a number counts as unknown. That is 'about 30'",
        ),
        (
            "dob=1996",
            ["1996-01-01", "spring"],
            "not a date counts as unknown. That is 'spring'",
        ),
        ("dob=1996", ["1/2/1996", "13/1/1996", "1/13/1996"], "fits. An example is 1/2/1996"),
        ("dob=1/2/1996", ["1/2/1996", "13/1/1996"], "1/2/1996 is read day-first"),
    ],
)
def test_what_is_doubtful_is_said(where, cells, warning):
    (said,) = outcome(where, cells).warnings
    assert warning in str(said)
