"""The command line. Whatever is slow to import is imported by the command that needs it."""

import atexit
import gc
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, CycloptsError, Parameter

from clustervet.errors import InputError
from clustervet.report.console import progress_display, show_summary, show_text, show_topics, tell
from clustervet.version import __version__

if TYPE_CHECKING:
    from clustervet.api.clustering import Clustering
    from clustervet.api.result import Selection
    from clustervet.tables.table import Table

_BAD_INPUT = 2
_OBJECTS_A_COLLECTION = 100_000

app = App(
    name="clustervet",
    help="How many groups a table holds, which model describes them, and whether to believe it.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)

Files = Annotated[list[str], Parameter(json_list=False)]
Names = Annotated[list[str] | None, Parameter(consume_multiple=True, json_list=False)]


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a file may leave open, and where it is read.

    Parameters
    ----------
    sheet
        The sheet of a workbook, by name or by number from 1.
    separator
        The character between cells, or "tab" or "space".
    decimal
        The decimal mark: "." or ",".
    header
        The row that names the columns, from 1; 0 if there is none.
    encoding
        The encoding of a text file, such as cp1252.
    missing
        Numbers that stand for a missing cell, as in --missing=-999,99.
    scheduler
        The address of a Dask scheduler whose workers can read the files.
    """

    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    encoding: str | None = None
    missing: str | None = None
    scheduler: str | None = None

    @contextmanager
    def open(self, files: list[str], model: "Clustering | None" = None) -> Iterator["Table"]:
        from clustervet.rows.parts import use_scheduler
        from clustervet.tables.opening import open_table

        options = asdict(self)
        options["missing"] = _parse_codes(self.missing)
        data = files[0] if len(files) == 1 else [Path(file) for file in files]
        try:
            with use_scheduler(options.pop("scheduler")):
                yield (model.open if model else open_table)(data, **options)
        except Exception as error:
            if not type(error).__module__.startswith("distributed."):  # they share no base class
                raise
            raise InputError(f"The cluster at {self.scheduler} failed: {error}") from error


@Parameter(name="*", group="Columns")
@dataclass(frozen=True, kw_only=True)
class Columns:
    """What becomes of each column.

    Parameters
    ----------
    columns
        Use only these columns.
    exclude
        Leave these columns out.
    outcomes
        Keep these out of the fit, and give each group's rate or mean of them.
    show
        Quote these columns, such as a title, for each group's typical rows.
    scale
        "columns" scales each column by itself; "common" keeps the scale that they share.
    """

    columns: Names = None
    exclude: Names = None
    outcomes: Names = None
    show: Names = None
    scale: str = "auto"

    def options(self, table: "Table") -> dict[str, Any]:
        """As the Python functions take them."""
        lists = {key: _split(names, table) for key, names in vars(self).items() if key != "scale"}
        return lists | {"scale": self.scale}


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where the results go.

    Parameters
    ----------
    out
        The folder for the results. By default, NAME.clustervet in the current folder.
    names
        Your own name for each group, in order. The model keeps them.
    json
        Print result.json in place of the summary.
    parquet
        Write assignments.parquet in place of assignments.csv.
    """

    out: Path | None = None
    names: Names = None
    json: bool = False
    parquet: bool = False


_COLUMNS, _READING, _OUTPUT = Columns(), Reading(), Output()


@app.command(sort_key=1)
def select(
    file: Files,
    /,
    *,
    k: str | None = None,
    alternative: int | None = None,
    seed: int = 0,
    using: Columns = _COLUMNS,
    output: Output = _OUTPUT,
    reading: Reading = _READING,
) -> None:
    """Find the groups in a table, or learn that there are none.

    Writes report.html, assignments.csv, result.json and model.json.

    Parameters
    ----------
    file
        CSV, TSV, Parquet, xlsx or .npy; several of them, or a folder; or - for standard input.
    k
        Fix the number of groups, as in 3, or bound it, as in 2..8.
    alternative
        Take the alternative with this number, from 1, as the answer.
    seed
        The same seed gives the same result. It is 0 by default.
    """
    bounds = None if k is None else _parse_k(k)

    def decide(table: "Table", **options: Any) -> "Selection":
        from clustervet.api.select import select

        return _take_alternative(select(table, k=bounds, **options), alternative)

    _run(decide, file, using, seed, output, reading)


@app.command(sort_key=2)
def segment(
    file: Files,
    /,
    *,
    k: str = "3..8",
    min_share: float = 0.05,
    alternative: int | None = None,
    seed: int = 0,
    using: Columns = _COLUMNS,
    output: Output = _OUTPUT,
    reading: Reading = _READING,
) -> None:
    """Cut a table into segments to act on, whether or not it has natural groups.

    Writes the same four files as select.

    Parameters
    ----------
    file
        The table, in any form that select reads.
    k
        The number of segments, as in 4, or its range. It is 3..8 by default.
    min_share
        The least share of the rows in a segment. It is 0.05 by default.
    alternative
        Take the alternative with this number, from 1, as the answer.
    seed
        The same seed gives the same result. It is 0 by default.
    """
    bounds = _parse_k(k)

    def decide(table: "Table", **options: Any) -> "Selection":
        from clustervet.api.segment import segment

        found = segment(table, k=bounds, min_share=min_share, **options)
        return _take_alternative(found, alternative)

    _run(decide, file, using, seed, output, reading)


@app.command(sort_key=3)
def check(
    file: Files,
    /,
    *,
    labels: Annotated[list[str], Parameter(consume_multiple=True, json_list=False)],
    seed: int = 0,
    using: Columns = _COLUMNS,
    output: Output = _OUTPUT,
    reading: Reading = _READING,
) -> None:
    """Vet a clustering that was made elsewhere.

    Writes the same four files as select.

    Parameters
    ----------
    file
        The table, in any form that select reads.
    labels
        The column that holds each row's group. -1 or an empty cell means no group. Several
        columns are ranked, and the best is reported.
    seed
        The same seed gives the same result. It is 0 by default.
    """

    def decide(table: "Table", **options: Any) -> "Selection":
        from clustervet.api.check import check

        names = _split(labels, table) or []
        return check(table, names[0] if len(names) == 1 else names, **options)

    _run(decide, file, using, seed, output, reading)


@app.command(sort_key=4)
def compare(
    file: Files,
    /,
    *,
    k: str = "1..9",
    shapes: Names = None,
    take: str | None = None,
    columns: Names = None,
    exclude: Names = None,
    categories: Names = None,
    outcomes: Names = None,
    weights: str | None = None,
    frequencies: bool = False,
    bootstrap: int = 0,
    held_out: bool = False,
    n_init: int = 1,
    seed: int = 0,
    out: Path | None = None,
    json: bool = False,
    parquet: bool = False,
    reading: Reading = _READING,
) -> None:
    """Compare latent profile or latent class models, and report one as a paper would.

    Writes report.html, fit.csv, assignments.csv with every posterior, result.json and model.json.

    Parameters
    ----------
    file
        The table, in any form that select reads.
    k
        The numbers of classes to try. It is 1..9 by default.
    shapes
        Covariance shapes, such as EEI VVI; by default all 14. Ratings then count as measurements.
    take
        Report this model, not the one with the lowest BIC: a K, a shape or both, as in VVI,3.
    columns
        Use only these columns.
    exclude
        Leave these columns out.
    categories
        Columns whose numbers stand for categories.
    outcomes
        Keep these out of the fit, and estimate them in each class.
    weights
        The column of sampling weights.
    frequencies
        The weights count how many people each row stands for.
    bootstrap
        Test each K against K - 1 with this many replicates, such as 999.
    held_out
        Add each model's log-likelihood by five-fold cross-validation.
    n_init
        Search this many times for each model, and keep the best. It is 1 by default.
    seed
        The same seed gives the same result. It is 0 by default.
    out
        The folder for the results. By default, NAME.compare.clustervet in the current folder.
    json
        Print result.json in place of the summary.
    parquet
        Write assignments.parquet in place of assignments.csv.
    """
    bounds = _parse_k(k) or 1
    low, high = bounds if isinstance(bounds, tuple) else (bounds, bounds)
    if frequencies and weights is None:
        raise InputError(
            "--frequencies says what the weights mean: name their column by --weights."
        )
    _require_seed(seed)
    with progress_display() as progress:
        progress("Reading the table")
        with reading.open(file) as table:
            from clustervet.api.compare_report import Plan, compare_table
            from clustervet.api.outputs import output_paths
            from clustervet.report.comparison.text import summary_text

            folder = out or _default_folder(file[0] if len(file) == 1 else "").with_suffix(
                ".compare.clustervet"
            )
            output_paths(folder, parquet, table.paths, with_fit=True)
            plan = Plan(
                sizes=range(low, high + 1),
                shapes=_split(shapes, table),
                take=take,
                columns=_split(columns, table),
                exclude=_split(exclude, table),
                outcomes=_split(outcomes, table),
                categories=_split(categories, table),
                weights=weights,
                frequencies=frequencies,
                held_out=held_out,
                bootstrap=bootstrap,
                n_init=n_init,
                seed=seed,
            )
            found = compare_table(table, plan, progress)
            progress("Writing the results")
            paths = found.write(folder, parquet)
    if json:
        sys.stdout.write(paths["result"].read_text(encoding="utf-8"))
    else:
        show_text(lambda width: summary_text(found.summary, width, str(paths["report"])))


@app.command(sort_key=5)
def assign(
    model: Path, file: Files, /, *, out: Path | None = None, reading: Reading = _READING
) -> None:
    """Put new rows into the groups of a saved model.

    Prints the rows as CSV, with cluster, probability and unfamiliar. Warns if they have drifted.

    Parameters
    ----------
    model
        A model.json, or the folder that holds it.
    file
        The new rows, in any form that select reads. Columns are matched by name.
    out
        Write to this file instead: a .csv or a .parquet.
    """
    from clustervet.api.clustering import load
    from clustervet.phrasing import counted

    with progress_display():
        clustering = load(model)
        with reading.open(file, clustering) as table:
            drift = clustering.drift(table)
            unfamiliar = clustering.stream_assignments(table, out or sys.stdout.buffer)
    sys.stdout.flush()
    for note in table.notes:
        tell(f"Note: {note}")
    tell(f"Assigned {counted(table.n_rows, 'row')}; {unfamiliar:,} unfamiliar.")
    if drift:
        tell(f"Warning: {drift.summary}")
        for finding in drift.findings:
            tell(f"  {finding}")


@app.command(sort_key=6)
def demo(*, out: Path = Path("demo.clustervet")) -> None:
    """Learn the method from a worked example, written as a report.

    Parameters
    ----------
    out
        The folder for report.html. By default, demo.clustervet.
    """
    from clustervet.tables import atomic

    path = out / "report.html"
    atomic.refuse_foreign(path, atomic.bears_mark(path, atomic.REPORT_MARK))
    with progress_display() as progress:
        from clustervet.demo import demo_page, work_through

        lesson = work_through(progress)
        progress("Drawing the report")
        atomic.write_marked(path, demo_page(lesson), atomic.REPORT_MARK)
    show_topics("How many groups? A worked example", [*lesson.outline(), ("Report", str(path))])


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if arguments is None:  # the process is ours
        # Imports make a million objects and no garbage. Searching them for it, as they load and
        # again at exit, would take a fifth of a short run.
        gc.set_threshold(_OBJECTS_A_COLLECTION, 100)
        atexit.register(gc.freeze)
    try:
        with _termination_as_exit():
            app(arguments, exit_on_error=False, print_error=False, result_action="return_none")
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except CycloptsError as error:
        error.verbose = False
        tell(f"Error: {error} See clustervet --help.")
        return _BAD_INPUT
    except InputError as error:
        tell(f"Error: {error}")
        return _BAD_INPUT
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        tell(f"Error: {error.strerror or error}{place}.")
        return _BAD_INPUT
    except KeyboardInterrupt:
        tell("Interrupted.")
        return 130
    return 0


def _run(
    decide: Callable[..., "Selection"],
    file: list[str],
    using: Columns,
    seed: int,
    output: Output,
    reading: Reading,
) -> None:
    """What `select`, `segment` and `check` share: read, decide, write and tell."""
    _require_seed(seed)
    with progress_display() as progress:
        progress("Reading the table")
        with reading.open(file) as table:
            from clustervet.api.outputs import output_paths
            from clustervet.report.record import result_json

            folder = output.out or _default_folder(file[0] if len(file) == 1 else "")
            output_paths(folder, output.parquet, table.paths)  # refuse now, not after the work
            found = decide(table, seed=seed, progress=progress, **using.options(table))
            if output.names:
                found.rename(output.names)
            progress("Writing the results")
            paths = found.write(folder, output.parquet)
    if output.json:
        sys.stdout.write(result_json(found.summarise()))
    else:
        show_summary(found.summarise(), paths["report"])


def _require_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}.")


def _parse_k(text: str) -> int | tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})(?:\.\.(\d{1,9}))?", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise InputError(f"--k takes a number from 1, or a rising range like 2..8, not {text!r}.")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


def _parse_codes(text: str | None) -> list[float]:
    try:
        return [float(code) for code in text.split(",")] if text else []
    except ValueError as error:
        raise InputError(f"--missing takes numbers, as in -999,99, not {text!r}.") from error


def _split(names: list[str] | None, table: "Table") -> list[str] | None:
    """Commas separate names too, except in a name that the table has."""
    if names is None:
        return None
    parts = [[name] if name in table.names else name.split(",") for name in names]
    return [name.strip() for part in parts for name in part if name.strip()]


def _default_folder(file: str) -> Path:
    name = (
        "stdin"
        if file == "-"
        else file and Path(Path(file).resolve().name.removesuffix(".gz")).stem
    )
    return Path(f"{re.sub(r'[*?]', '', name).strip('-_. ') or 'table'}.clustervet")


def _take_alternative(found: "Selection", number: int | None) -> "Selection":
    if number is None:
        return found
    if not 1 <= number <= len(found.alternatives):
        offered = " ".join(f"({n}) {each}" for n, each in enumerate(found.alternatives, 1))
        raise InputError(f"There is no alternative {number}. {offered or 'None was found.'}")
    return found.alternatives[number - 1].take()


@contextmanager
def _termination_as_exit() -> Iterator[None]:
    """Unwind when asked to terminate, so that no draft of an output is left behind."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
