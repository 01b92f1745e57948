"""The newest results of each study, as files for a release."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from subground.errors import SubgroundError
from subground.report.chapter import Chapter, Dataset, Exhibit, Study
from subground.report.editions import Edition, current_studies
from subground.report.latex import latex_table
from subground.report.page import read_chapter
from subground.spreadsheet import csv_bytes
from subground.store import Store
from subground.store.attempt import parquet_bytes

_DATA_CARD = Path(__file__).with_name("data-card.md.jinja")


def export(store: Store, folder: Path, *, include_text: bool = False) -> list[Path]:
    """Write one folder for each study into `folder`, which must be new or empty. Returns the files."""
    # Leftovers of an export with text must not pass for part of one without.
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SubgroundError(f"{folder} is not an empty folder. Export to a new one, so that no old file is released.")
    if not (studies := current_studies(store)):
        raise SubgroundError(f"The store {store.url} holds no finished study. Run `subground run DUMP` first.")
    files = {
        folder / name / path: data
        for name, edition in studies.items()
        for path, data in _study_files(store, edition, edition.studies[name], include_text)
    }
    try:
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    except OSError as error:
        raise SubgroundError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return list(files)


def _study_files(store: Store, edition: Edition, study: Study, include_text: bool) -> Iterator[tuple[str, bytes]]:
    chapter = read_chapter(store, study.chapter.files)
    frames = {name: _released(store, dataset, include_text) for name, dataset in study.datasets.items()}
    for name, frame in frames.items():
        yield f"data/{name}.parquet", parquet_bytes(frame)
        yield f"data/{name}.csv", csv_bytes(frame)
    for block in chapter.blocks:
        if isinstance(block, Exhibit) and block.kind == "figure":
            for name in (f"{block.name}.png", f"{block.name}.pdf"):
                yield f"figures/{name}", store.content(study.chapter[name])
        elif isinstance(block, Exhibit) and (include_text or not block.quotes_reddit):
            frame = store.table(study.chapter[block.name])
            yield f"tables/{block.name}.tex", latex_table(block, frame).encode()
            yield f"tables/{block.name}.csv", csv_bytes(frame)
    yield "settings.toml", store.read(edition.path("settings.toml"))
    yield "README.md", _data_card(edition, study, chapter, frames, include_text).encode()


def _released(store: Store, dataset: Dataset, include_text: bool) -> pl.DataFrame:
    frame = store.table(dataset.file)
    if include_text or not dataset.withheld:
        return frame
    # Sorted again, since the order of the rows would give away a withheld id.
    return frame.drop(dataset.withheld).with_columns(pl.col(dataset.rounded).round(2)).sort(pl.all())


def _data_card(
    edition: Edition, study: Study, chapter: Chapter, frames: dict[str, pl.DataFrame], include_text: bool
) -> str:
    from jinja2 import StrictUndefined, Template

    template = Template(_DATA_CARD.read_text(encoding="utf-8"), undefined=StrictUndefined, trim_blocks=True)
    card: str = template.render(edition=edition, study=study, chapter=chapter, frames=frames, include_text=include_text)
    return card
