"""The search's weights, thresholds and budgets. The estimator takes another `Settings`."""

import dataclasses
from collections.abc import Mapping
from typing import Self


@dataclasses.dataclass(frozen=True)
class Settings:
    """A formula's *size* is its nats under the prior, plus `parameter_nats` for each parameter.

    What it leaves *unexplained* is 1 - R2 under its own noise model.
    """

    # The schedule. Each name is a file of `search/moves`.
    shares: Mapping[str, float] = frozendict(
        sample=1.0,
        laws=1.0,
        dimensions=2.0,
        mutate=2.0,
        unfold=0.9,
        revise=4.0,
        pursue=1.0,
        extend=2.0,
        peel=3.0,
        anneal=4.0,
        invert=6.0,
        dissect=6.0,
        waves=0.4,
        phases=2.0,
        peaks=0.4,
        breaks=0.3,
        rational=0.6,
        reduce=1.0,
    )
    """How often each move has a turn."""
    reactions: tuple[str, ...] = ("renoise", "prune", "limits", "overtones")
    """The moves that are tried on each new leader."""
    opening: tuple[str, ...] = ("peel", "laws", "sample", "sample")
    """The first turns. A law that the first two find needs no network."""
    overlap_after: int = 400
    """From so many candidates on, a round is made while the last is fitted."""
    least_round: int = 40
    """A round then holds at least so many candidates."""
    longest: int = 60
    """The most tokens in a candidate, unless the leader has more."""
    most_numbers: int = 64
    """A candidate with more, counting absent variables, keeps its exact exponents."""

    turns_between_reactions: int = 12
    """While large approximations replace each other."""
    network_after: int = 1000
    """With the default budget and model, the candidates before the network joins in. They take less
    time than it does to start, and are often enough."""
    network_spacing: float = 1.5
    """Its revisions soon repeat, so each waits until the candidates have grown by this factor."""
    network_wait: int = 40
    """Candidates in the time that a revision takes."""
    longest_draft: int = 24
    """In tokens, which leaves it room to add some."""
    infilled_share: float = 0.25
    """Of its revisions, those that keep all but one part of the draft."""
    template_starts: int = 256
    rarest_exponent: float = 12.0
    """Nats beyond a free one. A rarer exact exponent is not tried."""

    # A template with no hole.
    curve_rounds: int = 6
    curve_races: int = 16
    curve_starts: int = 32
    """Each round has so many races, of so many starts. One whose races all agree is the last."""
    polished: int = 4

    # Rows.
    search_rows: int = 1024
    """The sample that candidates are fitted to."""
    finishing_rows: int = 8192
    """The sample that finalists are compared on. The choice is fitted to all rows."""
    added_rows: int = 64
    """The most rows that join the sample when the leader misses them together."""
    outline_rows: int = 24
    """A tempered likelihood counts the data as so many rows, and gives a formula's outline."""

    # The archive.
    parameter_nats: float = 4.0
    capacity: int = 400
    rivals: int = 6
    """A fit is kept only if it comes near this many entries that are no longer than it."""
    margin: float = 0.1
    """How near, in nats a row."""
    contender_nats: float = 12.0
    """A fit that may come within this of the leader is simplified under the full likelihood."""
    parent_sizes: tuple[float, float] = (17.0, 45.0)
    """Smaller formulas hold no hint of the law, and larger ones approximate anything."""
    parent_rank_power: float = 1.5
    parent_uses: float = 10.0
    """After so many children, a parent has half its weight."""

    # Units.
    unit_nats: float = 2.5
    """What a form gains for each exponent that the columns' units explain."""
    unit_share: float = 0.7
    """The most of its prior's nats that it can gain so."""
    dimension_bases: int = 12
    """Of so many random choices of dimensionless groups, the plainest is used."""

    # Groups.
    judging_groups: int = 12
    """The groups that the search scores its formulas on. Finalists are fitted to all."""
    proposing_rows: int = 7
    """The fewest in a group that is to propose formulas by itself."""
    rows_a_group: int = 64
    group_margin: float = 4.0
    """A formula that is so many nats behind on the proposing rows gets only a quick look."""
    regauged: int = 3
    """So many finalists are tried in other spellings, in which the groups may share more."""

    # Edits.
    temperature: float = 1.5
    """Flattens the prior that edits draw from."""
    edits: Mapping[str, float] = frozendict(
        add_term=14,
        add_constant=3,
        add_function=7,
        times_factor=20,
        all_times_factor=3,
        nest=7,
        change_power=6,
        change_function=5,
        change_factor=6,
        redraw_term=7,
        forget_numbers=4,
        remove=5,
        step_exponent=10,
        match_slope=10,
        bend=36,
        saturate=14,
    )
    """The weight of each edit within its move."""
    second_edit: float = 0.2
    reuse: float = 0.25
    """The chance that an edit repeats a part of the formula, and of its other rarer choices."""
    other_noise: float = 0.15
    """The share of candidates that are fitted under another noise model than the leader's."""
    even_nats: float = 80.0
    """Within this of the leader, the best formula under even noise gets half of the annealing."""
    held_share: float = 0.7
    """On scattered data, the share of candidates whose exact exponents are not refitted."""
    function_handicap: float = 0.25
    """In matching pursuit, the share of its gain by which a function must beat a product."""
    pursued_parents: int = 6
    pursued_terms: int = 3
    """For each parent in a round of `pursue`."""
    extend_after: int = 100
    """Candidates before the first turn of `extend`."""
    extended_places: int = 8
    most_products: int = 600
    extensions: int = 3
    """It tries up to so many power products in so many places, and hands in so many terms."""
    extend_rows: int = 100
    """It weighs a term's gain against its cost as if the data were so many rows."""
    baselines: int = 3
    """The entries of the front that get waves, peaks or breaks in one turn."""
    tall_peak: float = 0.25
    """A further peak is sought after one that explains this share of the residuals."""
    plain_entries: int = 4
    """The smallest of the front, which are searched for gross errors beside the leader."""
    highest_overtone: int = 4
    """A second wave is sought up to this multiple of the first one's frequency."""
    law_starts: int = 12
    law_parts: int = 6
    """The named laws that become candidates, and those that are added to the leader."""
    starts_a_constant: int = 8
    rough_rows: int = 128
    second_look: int = 30
    """Each named law is first fitted to so many rows. So many of the best then get more starts."""
    break_places: int = 3
    """The largest jumps, and the pairs of variables, that are tried for a break."""
    ratio_trials: int = 8
    """Null spaces in a turn of `rational`."""
    faint_exponent: float = 0.06
    """Below it, a power is also tried as a logarithm."""
    steep_exponent: float = 5.0
    """Above it, a power is also tried as an exponential."""

    # The large dictionary.
    dictionary_after: int = 150
    """Candidates before it is built."""
    dictionary_life: int = 4000
    """Candidates before another is drawn."""
    dictionary_sizes: tuple[int, int] = (500, 3000)
    """The arguments in a small one, and in a large one that serves now and then."""
    positive_every: int = 4
    """Where no column is negative, real exponents give other moves more reach than the dictionary
    has, so it takes only one turn in so many."""
    large_every: int = 7
    large_after: int = 700
    dictionary_rows: int = 128
    dictionary_least: int = 60
    """With fewer rows, some of its terms would fit by chance."""
    noisy_turns: int = 8
    """The turns that `peel` takes with it, while the leader leaves only noise."""

    # Sparse regression on that dictionary.
    cost_nats: float = 1.5
    term_nats: float = 3.0
    """What a term pays for each unit of its atoms' cost, and once."""
    pricing_rows: tuple[int, ...] = (60, 160, 160)
    """It must gain that on one of these numbers of rows."""
    usual_shares: tuple[float, ...] = (0.3, 0.6, 0.9)
    """Rows are weighted down beyond twice one of these quantiles of the residuals."""
    idle_share: float = 0.85
    """It ends at the second term that leaves more than this share of the loss."""
    dearest_factor: int = 4
    """A term may be multiplied further by atoms up to this cost."""
    most_monomials: int = 40
    families: int = 250
    """The atoms that are tried times a whole polynomial."""
    peel_steps: int = 20
    nearly_whole: float = 0.07
    """A term is peeled off if its numbers are within this of whole ones."""

    # Waves in several variables.
    phases_after: int = 300
    """Candidates before the first scan, unless the leader leaves only noise sooner. Each later one
    waits until they have doubled."""
    phases_wait: int = 80
    """Candidates in the time that a scan takes on another thread."""
    phase_variables: int = 8
    """With more, a scan takes too long."""
    same_signs: float = 0.6
    """Residuals whose signs agree so well with those of an earlier scan get none."""
    phase_atoms: tuple[int, int, int] = (32, 60, 200)
    """The dictionary's terms in a sum of two, times two variables, and times one or three."""
    phase_nats: float = 4.0
    """How far the best phase must be above what chance gives the best of so many."""
    most_phases: int = 12_000
    most_cycles: int = 16
    """Across the range of a term whose coefficient is free."""

    # Annealing trees.
    anneal_after: int = 100
    anneal_wait: int = 60
    """Candidates before its first turn, and at least between two."""
    anneal_least: int = 10
    """With fewer rows of whole numbers, some tree would be exact by chance."""
    surroundings: tuple[tuple[str, ...], ...] = (
        ("plane", "powers", "alone", "part"),
        ("alone", "powers", "alone", "part", "alone", "plane"),
    )
    anneal_rows: tuple[int, int] = (32, 64)
    chain_steps: tuple[int, int] = (1400, 2000)
    """Each of these three pairs is for a leader that leaves structure, and for one that leaves only
    noise. The surroundings take turns: see `Annealer`."""
    least_leverage: float = 0.3
    """Under noise, rows are drawn by their leverage plus this share of its mean."""
    chains: int = 128
    sharpness: tuple[float, float] = (25.0, 160.0)
    """Each chain counts the data as a number of rows in this range."""
    seeded_chains: int = 16
    continued_chains: int = 80
    """So many start from entries of the archive, and from the trees that the last turn kept."""
    kept_trees: int = 48
    dearest_tree: float = 150.0
    """In nats."""
    plain_slack: float = 0.3
    """A start's coefficient becomes 1/2, 1 or 2 if their logarithms differ by less."""
    annealed: int = 8
    """The trees that a turn hands in."""

    # Solving for subtrees.
    invert_after: int = 100
    invert_wait: int = 80
    """Candidates before its first turn, and in the time that a turn takes on another thread."""
    invert_rows: tuple[int, int] = (64, 256)
    """A generation walks on the first number of rows, and is judged on up to the second."""
    lifespans: tuple[int, ...] = (3, 12)
    """For each population, its turns before it starts afresh. The last also gets seeds."""
    stints: int = 6
    generations: int = 10
    walks: int = 24
    walk_steps: int = 16
    """A turn has so many stints, of so many generations, of so many walks, of so many steps. A
    search that ends waits only for the stint."""
    walk_sharpness: tuple[float, float] = (16.0, 120.0)
    """Each walk counts the data as a number of rows in this range."""
    parent_sharpness: float = 70.0
    parent_spread: float = 50.0
    """It starts from the best tree at this sharpness, once up to so many nats are added to each."""
    least_knee: float = 1.0
    """Times the leader's median residual, so that the loss does not magnify noise."""
    small_trees: int = 4000
    library: tuple[int, int, int] = (96, 200, 120)
    """A generation's library has the cheapest small trees, others, and parts of good trees."""
    seeded_walks: int = 4
    """So many more start from entries of the archive."""
    handed_in: tuple[float, ...] = (10.0, 60.0)
    """A turn hands in the best tree at each sharpness."""

    # Evolving one part of a formula.
    dissect_wait: int = 50
    dissect_stints: int = 3
    """As `invert_wait` and `stints`. A part that can be found mostly is at once."""
    dissected: int = 4
    """So many of the front's best formulas offer their parts."""
    outside_lengths: tuple[float, float] = (4.0, 18.0)
    shortest_part: float = 8.0
    """In symbols: what stays, and what is replaced."""
    size_credit: float = 1.5
    """A term that is e times as large as another stays before it, if at most this much longer."""

    # Sub-searches.
    sub_search_patience: int = 400
    """One hands back after so many candidates with no gain."""
    handed_back: int = 3
    reduce_after: int = 90
    reduce_growth: tuple[float, float] = (2.5, 1.4)
    """A search in fewer variables multiplies the candidates spent by the first. It then waits
    until they have grown by the second."""
    reduce_below: float = 1e-2
    """The most that the leader may leave unexplained, for its slopes to be trusted."""
    collapse: float = 0.6
    """Failing that, neighbours in the new variables must cut its loss to this share."""
    roughness: float = 10.0
    """How many times less exact those slopes are than its values."""
    loosest: float = 0.05
    """The share of a slope that a symmetry may leave unexplained."""
    small_factor: int = 3
    factors_tried: int = 3
    """So many choices of its factors are also divided out. One alone has at most `small_factor`
    terms."""
    factor_error: float = 1e-4
    """Their constants were fitted beside a wrong rest, so they count as no better than this."""

    # Islands.
    epoch: int = 4000
    """Candidates that an island fits between two exchanges."""
    migrants: int = 4
    home_share: float = 0.03
    """Of the budget, kept for the main process to merge the islands' formulas."""

    # Stopping.
    progress_nats: float = 2.0
    """A smaller gain does not renew the search's patience."""
    compact_size: float = 45.0
    """An exact formula of this size ends the search at once."""
    lawful_size: float = 70.0
    """A larger formula is likelier an approximation than the law."""
    exact_patience: float = 20.0
    """Idle candidates that an exact formula waits, for each nat above `compact_size`."""
    noisy_patience: float = 1.4
    """A formula that leaves only noise waits this times the square of its size."""
    least_size: float = 10.0
    """Added to that size, so that even a constant waits for each move's turn."""
    precise: float = 1e-4
    """Few wrong formulas leave less than this unexplained."""
    scattered: float = 0.03
    """With more unexplained, a flexible formula may chase noise."""

    # The choice.
    finalists: int = 24
    finalist_nats: float = 20.0
    """Exact coefficients and ties are weighed for the finalists within this of the best."""
    discrepancy_nats: float = 5.0
    """The prior odds against a smooth misfit."""
    discrepancy_share: float = 0.05
    """The most of the target's variance that one may take."""
    pole_nats: float = 4.0
    """The prior odds against a pole just beyond the data."""
    arc_nats: float = 4.0
    """Likewise against a wave of a fitted frequency, of which the data show less than a cycle."""
    unnamed_nats: float = 2.0
    """Likewise against a curve that has no name. It falls with the square of the columns."""
    posterior_temperature: float = 1.5
    """Flattens the rivals' probabilities, since the evidence is approximate."""
    untried_odds: float = 5.0
    """Of a form that was never tried: this, times the choice's constants, its columns and the
    relative error of its mean."""
    most_untried: float = 0.12
    most_rivals: int = 8
    least_probability: float = 1e-3
    drift: float = 2.0
    """How far a form may stray one range beyond the data, in standard deviations of the noise."""
    alike: float = 0.05
    """Formulas that differ by less than this share of the noise are one form."""
    front_size: int = 12
    front_step: float = 0.98
    """Each formula of the front must cut the loss to this share."""
    uneven_noise_nats: float = 3.0
    """The further evidence on which a curve fit leaves plain least squares."""

    def without(self, move: str) -> Self:
        shares = frozendict({name: share for name, share in self.shares.items() if name != move})
        reactions = tuple(name for name in self.reactions if name != move)
        return dataclasses.replace(self, shares=shares, reactions=reactions)
