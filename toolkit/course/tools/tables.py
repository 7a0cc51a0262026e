"""Reading the sample tables, which learners edit."""

import csv

from toolkit.course import folder
from toolkit.errors import ToolkitError


def read_table(name: str, *columns: str) -> list[dict[str, str]]:
    """The named columns of `data/NAME.csv`."""
    advice = f"Save data/{name}.csv as CSV UTF-8, with commas and the columns {', '.join(columns)}."
    try:
        with (folder.DATA / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, restval="")
            reader.fieldnames = [heading.strip().lower() for heading in reader.fieldnames or ()]
            if missing := [column for column in columns if column not in reader.fieldnames]:
                raise ToolkitError(f"There is no column {missing[0]!r}. {advice}")
            rows = [{column: row[column].strip() for column in columns} for row in reader]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise ToolkitError(f"The file cannot be read ({type(error).__name__}). {advice}") from None
    return [row for row in rows if any(row.values())]
