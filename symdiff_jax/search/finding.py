"""The one way from a table to a `Result`."""

import contextlib
import math
from collections.abc import Callable, Sequence

import numpy as np

from symdiff_jax.formulas.template import Template
from symdiff_jax.problems.design import PLAIN, Design
from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.problems.options import DEFAULTS, Options
from symdiff_jax.problems.problem import Problem
from symdiff_jax.results.diagnostics import remarks_on
from symdiff_jax.results.result import Result
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.crew import Crew
from symdiff_jax.search.curve_fit import curve_fit
from symdiff_jax.search.entries import Entry
from symdiff_jax.search.grouped import proposing_problems, sample_of
from symdiff_jax.search.islands import explore, restored, snapshot
from symdiff_jax.search.loading import Loader
from symdiff_jax.search.moves import moves_of
from symdiff_jax.search.progress import Progress
from symdiff_jax.search.sampled import SampledSearch
from symdiff_jax.search.selection import Selection, has_pole_nearby
from symdiff_jax.search.state import State
from symdiff_jax.support.blas import one_blas_thread
from symdiff_jax.support.compiled import NUM_CORES, clock
from symdiff_jax.support.errors import InputError


def find_law(
    table: np.ndarray,
    y: np.ndarray,
    features: Sequence[str],
    target: str = "y",
    options: Options = DEFAULTS,
    weights: np.ndarray | None = None,
    given_errors: bool = False,
    on_progress: Callable[[Progress], None] = lambda _: None,
    design: Design = PLAIN,
    earlier: Result | None = None,
) -> Result:
    """Searches for the formula with the most posterior probability. Ctrl-C returns the best so far.

    Args:
        table: Finite inputs as (rows, features).
        y: The finite target.
        features: Distinct names for the inputs.
        target: The target's name.
        options: What to search for, and for how long.
        weights: Positive factors for the residuals.
        given_errors: Whether the weights are reciprocals of known errors, not only relative.
        on_progress: Called after each round.
        design: Groups, trials and errors in the inputs.
        earlier: The result of a search to continue, with a budget of its own.
    """
    started, limit = clock(), options.time_limit or math.inf
    with np.errstate(all="ignore"), one_blas_thread(), Crew(options.threads or NUM_CORES) as crew:
        measured = Measurements.of(
            table, y, features, target, options, weights, given_errors, design
        )
        sample = sample_of(measured)
        problems = proposing_problems(measured, sample)
        # The time kept for what follows the search, which takes longer for more rows.
        reserve = 0.12 + 0.04 * (options.time_limit or 0) + 3e-5 * len(sample) + 2e-6 * len(y)
        reserve = min(reserve * (1 + 4 * (not design.is_plain)), 0.4 * limit)
        shape = len(problems[-1].data.y), problems[-1].num_variables, bool(design.group)
        most, most_if_precise = (options.candidates(*shape, precise) for precise in (False, True))
        budget = Budget(most, started + limit - reserve, crew)

        def report(best: Entry | None) -> None:
            nonlocal most
            if most < most_if_precise and best and best.unexplained < options.settings.precise:
                budget.candidates = most = most_if_precise
            share = max(budget.spent / most, (clock() - started) / limit)
            on_progress(Progress(budget.spent, min(share, 1), best, measured))

        entries = [
            *_curve_fits(problems[-1:], template, budget, options.seed)
            for template in measured.compared
        ]
        if measured.template.holes:
            found, sample = _searched(measured, sample, problems, options, budget, report, earlier)
            entries += found
        else:
            entries += _curve_fits(problems, measured.problem.template, budget, options.seed)
            budget.spent = len(entries)
        crew.dismiss()
        selection = Selection(measured, sample, entries, budget, budget.deadline + reserve)
        best, rivals, compared = selection.choose()
        front = selection.front(best, chosen := rivals[0].formula)
        is_curve_fit = not measured.template.holes and options.noise == "auto"
        remarks = [*measured.remarks, *remarks_on(chosen, best.estimate, is_curve_fit)]
        if has_pole_nearby(best.entry):
            remarks.append("the formula has a pole or an end in or near the range of the data")
    outliers = tuple(np.flatnonzero(np.isin(measured.rows, selection.presenter.outliers)).tolist())
    spent = budget.spent + (earlier.candidates if earlier else 0)
    searched = sorted((entry for entry in entries if entry.spelled), key=lambda entry: entry.nats)
    return Result(
        *(front, front.index(chosen), tuple(features), target, outliers, spent, len(y)),
        snapshots=tuple(map(snapshot, searched)),
        remarks=tuple(remarks),
        rivals=tuple(rivals),
        compared=tuple(compared),
        group=design.group,
        trials=design.trials_name,
    )


def _curve_fits(
    problems: Sequence[Problem], template: Template, budget: Budget, seed: int
) -> list[Entry]:
    """The best fit of a template with no hole. With groups, one alone may be too small for it."""
    fits = []
    for problem in problems:
        with contextlib.suppress(*[InputError] * (problem is not problems[-1])):
            fits.append(curve_fit(problem.with_template(template), budget, seed))
    return [min(fits, key=lambda entry: entry.nats)]


def _searched(
    measured: Measurements,
    sample: np.ndarray,
    problems: Sequence[Problem],
    options: Options,
    budget: Budget,
    report: Callable[[Entry | None], None],
    earlier: Result | None,
) -> tuple[list[Entry], np.ndarray]:
    """The leaders and the named laws, and the sample with any rows that the search took in."""
    settings, found = options.settings, list[Entry]()
    loader = Loader(options, measured.problem.limits.banned, budget)
    whole, snapshots = (budget.candidates, budget.deadline), earlier.snapshots if earlier else ()
    seed = options.seed + (earlier.candidates if earlier else 0)
    for place, problem in enumerate(problems):
        share = 1 / (len(problems) - place)
        budget.candidates = budget.spent + share * (whole[0] - budget.spent)
        budget.deadline = whole[1] if share == 1 else clock() + share * (whole[1] - clock())
        state = State(problem, settings, moves_of(settings), budget, loader.proposer, seed)
        search = SampledSearch(measured, sample, state)
        budget.after_round = lambda search=search: report(search.state.archive.best)  # type: ignore[misc]
        try:
            starts = [*snapshots, *(snapshot(entry) for entry in found if entry.spelled)]
            if options.islands > 1:
                explore(state, options, starts, budget.after_round)
            search.run(restored(starts, problem))
        except KeyboardInterrupt:
            if not (found or search.state.archive.best):
                raise
            return [*found, *search.state.archive.leaders()], search.sample
        state, sample = search.state, search.sample
        found += state.archive.leaders()
        if state.archive.best and (len(measured.columns) == 1 or state.wants_laws):
            found += state.named
        if state.is_solved and problem.grouped and len(problem.data.y) > 30:
            break
    return found, sample
