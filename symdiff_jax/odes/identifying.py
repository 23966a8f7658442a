"""From time series to a `System`: proposed in the weak form, and chosen by its trajectories."""

import copy
import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from symdiff_jax.formulas.roles import COEFFICIENT, roles
from symdiff_jax.formulas.template import parse_template
from symdiff_jax.odes.equations import Equations
from symdiff_jax.odes.proposing import Proposal, proposals
from symdiff_jax.odes.shooting import Shooting, Shot
from symdiff_jax.odes.smoothing import Smooth, smooth
from symdiff_jax.odes.system import Start, System, side_of
from symdiff_jax.odes.weak_form import weak_forms
from symdiff_jax.problems.options import Options
from symdiff_jax.problems.series import Series
from symdiff_jax.results import restrictions
from symdiff_jax.results.formula import Formula
from symdiff_jax.results.presenting import with_plain_names
from symdiff_jax.results.result import Rival
from symdiff_jax.results.uncertainty import Uncertainty
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.crew import Crew
from symdiff_jax.statistics.noise import Noise
from symdiff_jax.support.blas import one_blas_thread
from symdiff_jax.support.compiled import NUM_CORES, clock, thread_map
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.names import find_name

CANDIDATES_AN_EQUATION = 2000
_SLACKS = (30.0, 3.0, 0.3, 0.02)
_SLACK_NATS = 3.0  # The prior against each looser one.
_FINALISTS, _FINALIST_NATS = 14, 25.0
_SHARING = 0.5  # The prior chance that equations have a constant in common.
_LEFT_SIDE = re.compile(
    r"\s*(?:d\^?2?(.+?)\s*/\s*d[^=:]*|(.+?)(?:'{1,2}|_d?dot)?)\s*[=:](.*)", re.DOTALL
)


def find_system(
    series: Series, options: Options, on_round: Callable[[], None] = lambda: None
) -> System:
    """`options.template` has a right-hand side for some or all states. The others are searched."""
    started, threads, count = clock(), options.threads or NUM_CORES, len(series.states)
    if len(set(series.columns)) < len(series.columns):
        raise InputError("a column has the name of a velocity: rename the one that ends in _dot")
    each, limit = _options_of_each(series, options), options.time_limit or math.inf
    with np.errstate(all="ignore"), one_blas_thread(), Crew(threads) as crew:
        smooths, found, spent, is_stopped = smooth(series), [], 0, False
        most = options.max_candidates or (
            math.inf if options.time_limit else CANDIDATES_AN_EQUATION * count
        )
        for k, (form, own) in enumerate(zip(weak_forms(series, smooths), each, strict=True)):
            share = 1 / (count - k)
            deadline = clock() + share * (started + 0.7 * limit - clock())
            budget = Budget(64 if is_stopped else max(share * (most - spent), 1), deadline, crew)
            found.append(proposals(form, series.columns, own, budget, on_round))
            spent, is_stopped = spent + budget.spent, is_stopped or not budget.candidates
        crew.dismiss()
        return _Choice(series, smooths, found, options, started + 0.93 * limit).system(spent)


def _options_of_each(series: Series, options: Options) -> list[Options]:
    """Reads `x' = a*x - b*x*y; y' = ?`. With one state, the right-hand side is enough."""
    texts, parts = {}, [*filter(str.strip, re.split("[;\n]", options.template or ""))]
    for part in parts:
        match = _LEFT_SIDE.fullmatch(part)
        name = find_name(match[1] or match[2], series.states) if match else series.states[0]
        if name is None or name in texts or not (match or len(series.states) == 1):
            raise InputError(
                f"write the template as {series.states[0]}' = ...; with at most one part for each "
                f"of {listed(series.states)}"
            )
        texts[name] = re.sub(r"(\w)'", r"\1_dot", match[3] if match else part)
    names = {state: parse_template(text, series.columns).names for state, text in texts.items()}
    if series.time in (constants := [*each for each in names.values()]):
        raise InputError(f"the template uses {series.time}, so list that among the inputs")
    for name in (name for name in (*options.starts(), *options.ranges()) if name not in constants):
        raise InputError(f"{name} is not among the template's constants ({listed(constants)})")
    return [
        copy.replace(
            options,
            template=texts.get(state),
            start={k: v for k, v in options.starts().items() if k in names.get(state, ())},
            bounds={k: v for k, v in options.ranges().items() if k in names.get(state, ())},
        )
        for state in series.states
    ]


class _Choice:
    """Tries each equation's finalists in turn, with the others held at their best."""

    def __init__(
        self,
        series: Series,
        smooths: Sequence[Sequence[Smooth]],
        found: list[list[Proposal]],
        options: Options,
        deadline: float,
    ) -> None:
        self.series, self.smooths, self.options, self.deadline = series, smooths, options, deadline
        self.finalists = [
            [p for p in each[:_FINALISTS] if p.nats < each[0].nats + _FINALIST_NATS]
            + each[_FINALISTS::3]
            for each in found
        ]
        self.scores = [dict[int, tuple[float, Shot]]() for _ in found]
        self.shooting, self.picks, self.shot = self._first()

    def system(self, candidates: int) -> System:
        for _ in range(3):
            before = list(self.picks)
            self._choose_slack()
            for k in range(len(self.picks)):
                self._choose_side(k)
            if before == self.picks or clock() > self.deadline:
                break
        self._choose_slack()
        shot = self._restricted(self.shot)
        whole, shooting = self._formula(shot), self.shooting
        rivals = [
            self._rivals(k, side_of(whole, shot.equations.skeletons, k))
            for k in range(len(self.picks))
        ]
        errors = np.divide(
            shot.residuals,
            shooting.weights,
            np.zeros_like(shot.residuals),
            where=shooting.weights > 0,
        )
        noise = np.sqrt(np.sum(errors**2, (0, 2)) / np.count_nonzero(shooting.weights, (0, 2)))
        series = self.series
        starts = [
            Start(run.label, float(run.times[0]), tuple(shot.starts[:, first].tolist()))
            for run, first in zip(series.runs, shooting.firsts, strict=True)
        ]
        names = series.time, series.states, series.inputs, series.order
        fit = tuple(noise.tolist()), shot.slack > 1, tuple(starts), candidates
        return System(*names, whole, shot.equations.skeletons, tuple(rivals), *fit)

    def _equations(self, picks: Sequence[int]) -> Equations:
        sides = [each[pick].side for each, pick in zip(self.finalists, picks, strict=True)]
        return Equations.of(sides, len(self.series.columns))

    def _first(self) -> tuple[Shooting, list[int], Shot]:
        """The likeliest system that can be integrated, on a grid that is fine enough for it."""
        for rank in range(max(map(len, self.finalists)) * all(self.finalists)):
            picks, found = [min(rank, len(each) - 1) for each in self.finalists], None
            for substeps in (2, 4, 8, 16, 32):
                shooting = Shooting(self.series, self.smooths, substeps)
                if shot := shooting.fit(self._equations(picks), _SLACKS[0]):
                    found = shooting, picks, shot
                    if _step_error(shooting, shot) < 0.02:
                        break
            if found:
                return found
        raise InputError(
            "no system was found that can be integrated along the data: give starting values to a "
            "template, or check the times and the states"
        )

    def _choose_slack(self) -> None:
        shots, shot = [], self.shot
        for place, slack in enumerate(_SLACKS):
            if tighter := self.shooting.fit(shot.equations, slack, shot.starts):
                shots.append(((shot := tighter).nats - _SLACK_NATS * place, shot))
        self.shot = min(shots, key=lambda pair: pair[0], default=(0, shot))[1]

    def _choose_side(self, k: int) -> None:
        shot, sides = self.shot, self.shot.equations.sides

        def trial(pick: int) -> Shot | None:
            if pick == self.picks[k] or clock() > self.deadline:
                return shot if pick == self.picks[k] else None
            changed = [*sides[:k], self.finalists[k][pick].side, *sides[k + 1 :]]
            equations, starts = Equations.of(changed, len(self.series.columns)), shot.starts
            with np.errstate(all="ignore"):
                return self.shooting.fit(equations, shot.slack, starts, shot.loss)

        shots = thread_map(trial, range(len(self.finalists[k])), self.options.threads or NUM_CORES)
        self.scores[k] = {
            pick: (found.nats + self.finalists[k][pick].prior, found)
            for pick, found in enumerate(shots)
            if found
        }
        self.picks[k], (_, self.shot) = min(self.scores[k].items(), key=lambda item: item[1][0])

    def _restricted(self, shot: Shot) -> Shot:
        """With constants tied, and coefficients of 1 exact, where the evidence prefers that."""
        refused = set[str]()
        while True:
            whole, (root, undetermined) = shot.equations.whole, self._root(shot)
            is_open = np.array(
                [p.name[0] == "?" and p.name not in refused for p in whole.parameters], bool
            )
            kinds = roles(whole.skeleton, len(self.series.columns))[whole.places] == COEFFICIENT
            estimates, eligible = (
                (np.array(whole.parameters), root, self.shooting.freedom),
                is_open & kinds & ~undetermined,
            )
            options = [
                o
                for o in restrictions.exact_numbers(*estimates, eligible, True)
                if abs(o.value) == 1
            ]
            # One process gives its rate to several equations. Within one, a tie is chance.
            homes = np.searchsorted(
                [span.stop for span in shot.equations.spans], whole.places, "right"
            )
            ties = restrictions.ties(*estimates, np.where(eligible, 1, np.nan), _SHARING)
            options += [tie for tie in ties if homes[tie.k] != homes[tie.partner]]
            if not options:
                return shot
            best = max(options, key=lambda option: option.gain)
            equations = copy.replace(shot.equations, whole=restrictions.pinned(whole, best))
            trial = self.shooting.fit(equations, shot.slack, shot.starts)
            if trial and trial.nats < shot.nats + best.gain:
                shot = trial
            else:
                refused.add(whole.parameters[best.k].name)

    def _root(self, shot: Shot) -> tuple[np.ndarray, np.ndarray]:
        sizes = np.sqrt(np.abs(shot.gram.diagonal())) + 1e-150
        stiffness, directions = np.linalg.eigh(shot.gram / np.outer(sizes, sizes))
        solid = stiffness > 1e-11
        root = directions[:, solid] / np.sqrt(stiffness[solid]) / sizes[:, None]
        return root * self.shooting.variance(shot) ** 0.5, (directions[:, ~solid] ** 2).sum(
            axis=1
        ) > 1e-4

    def _formula(self, shot: Shot) -> Formula:
        """All the equations as one, with names for their constants."""
        whole, (root, undetermined), shooting = (
            shot.equations.whole,
            self._root(shot),
            self.shooting,
        )
        spread = Uncertainty(
            Noise(),
            shooting.variance(shot) ** 0.5,
            shooting.freedom,
            whole.uses.T @ root,
            undetermined,
        )
        loss = float(np.sum(shot.residuals**2))
        named = with_plain_names(whole, self.series.columns)
        return Formula(
            named,
            self.series.columns,
            spread,
            1 - loss / shooting.total,
            loss,
            np.empty((0, len(self.series.columns))),
        )

    def _rivals(self, k: int, chosen: Formula) -> tuple[Rival, ...]:
        """Those that give other rates, off the trajectories too, given the other equations."""
        ranked, settings = (
            sorted(self.scores[k].values(), key=lambda pair: pair[0]),
            self.options.settings,
        )
        starts = self.shooting.starts
        columns = np.vstack([starts, self.shooting.forcing[0]])
        probes = np.random.default_rng(0).permuted(columns[:, :: -(-starts.shape[1] // 64)], axis=1)
        rivals, seen = list[Rival](), list[np.ndarray]()
        for nats, shot in ranked:
            values, behind = shot.equations.sides[k].values(probes), nats - ranked[0][0]
            if not any(
                np.allclose(values, other, 0, 1e-3 * np.nanstd(other), True) for other in seen
            ):
                formula = (
                    side_of(self._formula(shot), shot.equations.skeletons, k) if seen else chosen
                )
                rivals.append(
                    Rival(formula, math.exp(-behind / settings.posterior_temperature), behind)
                )
                seen.append(values)
        total = sum(rival.probability for rival in rivals)
        likely = [
            r._replace(probability=r.probability / total) for r in rivals[: settings.most_rivals]
        ]
        return tuple(r for r in likely if r.probability >= settings.least_probability)


def _step_error(shooting: Shooting, shot: Shot) -> float:
    """How far halving the steps would move a stretch's end, in units of the noise."""
    finer = copy.copy(shooting)
    finer.steps = np.repeat(shooting.steps / 2, 2, axis=0)
    between = (shooting.forcing[1:] + shooting.forcing[:-1]) / 2
    finer.forcing = np.insert(
        shooting.forcing, np.arange(1, len(shooting.forcing)), between, axis=0
    )
    coarse, fine = (each.paths(shot.equations, shot.starts)[-1] for each in (shooting, finer))
    return float(np.sqrt(np.mean(((coarse - fine) / shooting.jumps) ** 2)))
