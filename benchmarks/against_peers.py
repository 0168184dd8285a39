"""regtune's time beside its peers' on one workload, and a check of what each returns."""

import statistics
from dataclasses import replace

import numpy as np

import regtune
from benchmarks.contenders.regtune import estimator
from benchmarks.defaults import CALLS
from benchmarks.job import Answer, Job
from benchmarks.markdown import megabytes, number
from benchmarks.objective import objectives
from benchmarks.options import Options
from benchmarks.peers import OWN_GRID, Unavailable
from benchmarks.race import Record, timed
from benchmarks.results import Row
from benchmarks.source import Source
from benchmarks.workloads import WORKLOADS, jobs_of

TOL = 1e-6
COMPILING = 60  # seconds that regtune gets beyond the limit


class Race:
    """The contenders that have run on one workload."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.records: dict[str, Record] = {}
        self.notes: list[str] = []
        self.failed = False

    def run(self, name: str, jobs: list[Job]) -> Record | None:
        is_ours, limit = name in ("regtune", OWN_GRID), self.options.limit
        if limit and is_ours:
            limit += COMPILING
        try:
            record = self.records[name] = timed(name, jobs, self.options.repeats, limit)
        except Unavailable as reason:
            self._note(f"{name} is missing; {reason}", fails=is_ours)
            return None
        if is_ours and not all(answer.max_gap <= TOL for answer in record.answers):
            self._note(f"{name} has a fit that is not certified.", fails=True)
        return record

    def seconds(self, name: str | None) -> str:
        record = self.records.get(name)
        return "–" if record is None else "more than " * record.stopped + number(record.best)

    def ratio(self, over: str | None, under: str | None) -> tuple[float | None, str]:
        """One contender's time over another's, and its text, which may be a bound."""
        top, bottom = self.records.get(over), self.records.get(under)
        if top is None or bottom is None or (top.stopped and bottom.stopped):
            return None, "–"
        bound = "more than " * top.stopped + "less than " * bottom.stopped
        return top.best / bottom.best, bound + number(top.best / bottom.best, "×")

    def gap(self) -> str:
        ours = [self.records[name] for name in ("regtune", OWN_GRID) if name in self.records]
        gaps = [answer.max_gap for record in ours for answer in record.answers]
        return f"{np.max(gaps):.0e}" if gaps else "–"

    def excess(self, peer: str | None, jobs: list[Job]) -> str:
        """By what share the peer's objective is above regtune's, at worst."""
        ours, theirs = self.records.get("regtune"), self.records.get(peer)
        if not (ours and theirs and ours.answers and theirs.answers):
            return "–"
        shares = np.concatenate([*map(excess, jobs, ours.answers, theirs.answers)])
        if not np.all(shares >= -TOL):
            self._note(f"{peer}'s objective is {-shares.min():.0e} below regtune's.", fails=True)
        return f"{max(shares.max(), 0):.0e}" if shares.size else "–"

    def row(self, cells: dict[str, str], ratio: float | None, **more: float | None) -> Row:
        details = more | {
            name: {"seconds": record.seconds, "megabytes": record.megabytes}
            for name, record in self.records.items()
        }
        versions = {k: record.version for k, record in self.records.items() if k != OWN_GRID}
        return Row(cells, ratio, details, versions, self.notes, self.failed)

    def _note(self, text: str, fails: bool) -> None:
        self.notes.append(text)
        self.failed |= fails


def excess(job: Job, ours: Answer, theirs: Answer) -> np.ndarray:
    """For each fit that a peer exposes, its objective over regtune's, less one."""
    if not np.size(theirs.values):
        return np.empty(0)
    if ours.penalize_intercept != theirs.penalize_intercept or not np.array_equal(
        ours.values, theirs.values
    ):
        model = estimator(replace(job, penalize_intercept=theirs.penalize_intercept))
        path = regtune.fit_path(model, job.X, job.y, grid=theirs.values)
        ours = replace(theirs, coef=path.coef, intercept=path.intercept)
    return objectives(job, theirs) / objectives(job, ours) - 1


def everyday(name: str, options: Options) -> Row:
    """glmnet at its defaults, then regtune on the values that glmnet used, and by default."""
    (job,), race = jobs_of(name, options), Race(options)
    glmnet, excess = race.run("glmnet", [job]), "–"
    if glmnet and glmnet.answers:
        (fits,) = glmnet.answers
        job = replace(job, grid=job.from_lambdas(fits.values))
        glmnet.answers = [replace(fits, values=job.grid)]
        race.run("regtune", [job])
        excess = race.excess("glmnet", [job])
    race.run(OWN_GRID, [job])
    ratio, text = race.ratio("glmnet", "regtune")
    own_ratio, own_text = race.ratio("glmnet", OWN_GRID)
    model = {"squared": "least squares", "poisson": "Poisson", "cox": "Cox"}.get(job.loss, job.loss)
    cells = {
        "Model": model if job.l1_ratio == 1 else f"{model}, mix {job.l1_ratio}",
        "Shape": _shape(job),
        "glmnet, s": race.seconds("glmnet"),
        "regtune, s": race.seconds("regtune"),
        "Times as fast": text,
        "By default": own_text,
        "Gap": race.gap(),
        "Peer's excess": excess,
    }
    return race.row(cells, ratio, own_ratio=own_ratio)


def default_call(name: str, options: Options) -> Row:
    call = CALLS[name]
    train, test = call.split(Source(options.data, options.seed, options.size))
    job = Job(*train, default_call=name)
    race = Race(options)
    theirs, ours = (race.run(contender, [job]) for contender in ("scikit-learn", "regtune"))
    ratio, text = race.ratio("scikit-learn", "regtune")
    loss_ratio = None
    if ours and theirs and ours.answers and theirs.answers:
        loss_ratio = call.test_loss(test, *ours.answers) / call.test_loss(test, *theirs.answers)
    cells = {
        "Twin": f"`{call.twin}`",
        "Shape": _shape(job),
        "Peer, s": race.seconds("scikit-learn"),
        "regtune, s": race.seconds("regtune"),
        "Times as fast": text,
        "Test loss / peer's": "–" if loss_ratio is None else f"{loss_ratio:.3f}",
        "Peak MB": megabytes(ours and ours.megabytes),
        "Gap": race.gap(),
    }
    return race.row(cells, ratio, loss_ratio=loss_ratio)


def default_means(rows: dict[str, Row]) -> str:
    losses = [row.details["loss_ratio"] for row in rows.values() if row.details.get("loss_ratio")]
    speed = _mean_and_worst({name: row.ratio for name, row in rows.items()})
    loss = statistics.geometric_mean(losses or [np.nan])
    return f"Times as fast: {speed}. The test loss is {loss:.3f} of the peer's in the mean."


def glmnet_means(rows: dict[str, Row]) -> str:
    given = _mean_and_worst({name: row.ratio for name, row in rows.items()})
    own = _mean_and_worst({name: row.details.get("own_ratio") for name, row in rows.items()})
    return f"On glmnet's values: {given}. By the default search: {own}."


def _mean_and_worst(ratios: dict[str, float | None]) -> str:
    known = {name: ratio for name, ratio in ratios.items() if ratio}
    if not known:
        return "not measured"
    worst = min(known, key=known.get)
    mean = statistics.geometric_mean(known.values())
    at_worst = f"{known[worst]:.2g}× at worst (`{worst}`)"
    return f"{mean:.1f}× in the geometric mean of {len(known)}, and {at_worst}"


def fastest_peer(name: str, options: Options) -> Row:
    jobs, race = jobs_of(name, options), Race(options)
    for peer in WORKLOADS[name].peers:
        if race.run(peer, jobs) and options.fastest_peer:
            break
    peer = min(race.records, key=lambda each: race.records[each].best, default=None)
    ours = race.run("regtune", jobs)
    ratio, text = race.ratio(peer, "regtune")
    cells = {
        "Shape": _shape(jobs[0]),
        "Peer": peer or "–",
        "Peer, s": race.seconds(peer),
        "regtune, s": race.seconds("regtune"),
        "Times as fast": text,
        "Peak MB": megabytes(ours and ours.megabytes),
        "Gap": race.gap(),
        "Peer's excess": race.excess(peer, jobs),
    }
    return race.row(cells, ratio)


def _shape(job: Job) -> str:
    return "{:,} × {:,}".format(*job.X.shape)
