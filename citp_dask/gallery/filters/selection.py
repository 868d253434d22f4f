"""All the filters of a search, and the people and photos that they leave."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from citp_dask.errors import InputError
from citp_dask.gallery.filters.ages import AGE_DATE_COLUMNS, BIRTH_COLUMNS, Age
from citp_dask.gallery.filters.columns import find_column
from citp_dask.gallery.filters.conditions import Condition, Doubt, Where, parse_conditions
from citp_dask.gallery.filters.dates import ORDERS, DateOrder
from citp_dask.gallery.store.tables import Revision, Table
from citp_dask.inputs.tables import column_name


class Selection(NamedTuple):
    hidden: np.ndarray  # the rows of the photos that are not to be ranked
    searched: int  # the people who have another
    warnings: list[Doubt]


@dataclass(frozen=True)
class Filters:
    on_people: tuple[Condition | Age, ...] = ()
    on_photos: tuple[Condition, ...] = ()
    date_order: DateOrder | None = None

    @classmethod
    def of(
        cls,
        where: Where = None,
        photo_where: Where = None,
        age: Age | None = None,
        date_order: DateOrder | None = None,
    ) -> Self:
        """From the arguments of `Gallery.search`."""
        if not isinstance(age, Age | None):
            raise InputError(f'Give `age` with its day, as Age(30, on="2026-06-01"), not {age!r}.')
        if date_order not in (None, *ORDERS):
            raise InputError(f'date_order is "day-first" or "month-first", not {date_order!r}.')
        conditions, on_photos = tuple(parse_conditions(where)), tuple(parse_conditions(photo_where))
        return cls((*conditions, age) if age else conditions, on_photos, date_order)

    @property
    def texts(self) -> list[str]:
        """What a report says of the filters."""
        texts = [one.text for one in self.on_people]
        texts += [f"photos with {one.text}" for one in self.on_photos]
        return texts + [f"dates {self.date_order}"] * bool(texts and self.date_order)

    def select(self, revision: Revision) -> Selection:
        photos, (n_people, person) = revision.photos, revision.people
        if not (self.on_people or self.on_photos):
            return Selection(np.empty(0, int), n_people, [])

        def people_with(rows: np.ndarray) -> np.ndarray:
            found = np.zeros(n_people, bool)
            found[person.take(np.flatnonzero(rows))] = True
            return found

        of_people = [one.apply(photos, self.date_order) for one in self.on_people]
        of_photos = [one.apply(photos, self.date_order) for one in self.on_photos]
        passing = np.ones(n_people, bool)
        for outcome in of_people:
            # One record that may fit is enough, as a person's bookings may differ.
            passing &= people_with(outcome.passes)
        shown = passing.take(person)
        for outcome in of_photos:
            shown &= outcome.passes
        searched = int(np.count_nonzero(people_with(shown) if of_photos else passing))

        outcomes = of_people + of_photos
        if searched:
            warnings = [warning for outcome in outcomes for warning in outcome.warnings]
            warnings += self._recorded_age(photos)
        else:
            nobody = f"The filters leave nobody to search: {'; '.join(self.texts)}."
            warnings = [Doubt(nobody, " ".join(one.hint for one in outcomes if one.hint))]
        return Selection(np.flatnonzero(~shown), searched, list(dict.fromkeys(warnings)))

    def _recorded_age(self, photos: Table) -> list[Doubt]:
        dated = find_column(photos, BIRTH_COLUMNS + AGE_DATE_COLUMNS)
        return [
            Doubt(
                f"The filter {one.text} is on the age that was recorded, however long ago. For the "
                "age at the offence, give --age and --age-on (age= in Python)."
            )
            for one in self.on_people
            if dated and isinstance(one, Condition) and column_name(one.column) == "age"
        ]
