"""From the options about a file to the settings of `regtune.tables`."""

from dataclasses import asdict, replace

from regtune.cli.options import ColumnOptions, FileOptions
from regtune.cli.terminal import working
from regtune.tables import Dataset, ReadOptions, Roles, load_dataset


def read_options(file: FileOptions, date_format: str | None = None) -> ReadOptions:
    missing = tuple(value.strip() for item in file.missing or () for value in item.split(","))
    return replace(ReadOptions(**asdict(file)), missing=missing, date_format=date_format)


def read_training_data(
    source: str, file: FileOptions, columns: ColumnOptions, notes: list[str]
) -> Dataset:
    roles = Roles(
        target=columns.target,
        features=columns.features or (),
        drop=columns.drop or (),
        categorical=columns.categorical or (),
        text=columns.text or (),
        weight=columns.weight,
        group=columns.group,
        time=columns.time,
    )
    with working("Reading"):
        return load_dataset(source, read_options(file, columns.date_format), roles, notes)
