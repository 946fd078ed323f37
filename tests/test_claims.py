"""Verdicts follow from the numbers, and their intervals hold their level."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from osrflow import files
from osrflow.metrics import verdicts
from osrflow.metrics.intervals import seed_margin
from osrflow.plan.catalogue import EVERY_MODELS_SCORES
from osrflow.reporting import peeler_tables, regularization_tables, sections
from osrflow.reporting.comparisons import ALIKE, HIGHER
from osrflow.reporting.published import Published
from planned import planned_results


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_by_simulation_the_intervals_cover_95_percent_and_no_effect_is_rarely_supported(seeds):
    samples = np.random.default_rng(seeds).normal(size=(6000, seeds + 1))
    ours, new = samples[:, 1:].tolist(), samples[:, 0]
    assert np.mean([abs(np.mean(row)) <= seed_margin(row) for row in ours]) == pytest.approx(
        0.95, abs=0.009
    )
    found = Counter(map(HIGHER.verdict, ours))
    assert [found[side] / 6000 for side in ("supported", "contradicted")] == pytest.approx(
        [0.025] * 2, abs=0.007
    )
    assert np.mean(
        [verdicts.matches(f"{value:.6f}", row) for value, row in zip(new, ours, strict=True)]
    ) == pytest.approx(0.95, abs=0.009)


@pytest.mark.parametrize(
    ("expected", "differences", "verdict"),
    [
        (HIGHER, [], "not run"),
        (HIGHER, [9], "inconclusive"),
        (HIGHER, [2, 3, 4], "supported"),  # 3 ± 2.48
        (HIGHER, [1, 2, 3], "inconclusive"),
        (HIGHER, [-2, -3, -4], "contradicted"),
        (HIGHER, [0, 0, 0], "inconclusive"),
        (ALIKE, [0.1, 0.3, 0.5], "supported"),
        (ALIKE, [-1, 0, 1], "inconclusive"),
        (ALIKE, [-4, -5, -6], "contradicted"),
    ],
)
def test_a_verdict_needs_the_whole_interval(expected, differences, verdict):
    assert expected.verdict(differences) == verdict


def test_seeds_to_decide_and_rounding_have_worked_values():
    assert HIGHER.seeds_to_decide([1, 2, 3]) == 4  # 3.18 / √4 < 2
    assert HIGHER.seeds_to_decide([-1, 0, 1]) is None
    assert verdicts.matches("0.87", [0.874, 0.874]) and not verdicts.matches(
        "0.870", [0.874, 0.874]
    )


def judged(tmp_path, preset, values, **overrides):
    return {
        claim.name: claim
        for claim in sections.claims(planned_results(tmp_path, preset, values, **overrides))
    }


def test_differences_are_paired_by_seed_and_one_contradiction_decides(tmp_path):
    def values(cell):
        gain = {"base": 0, "l2": 0.1, "ls": 0.05, "mu": 0.01 * cell.seed, "cm": 0.2}[cell.variant]
        shared = 0.1 * cell.seed  # far more than the gains' own spread
        return [
            ("test", "prototype", "auroc", 0.5 + shared + gain * (1 + cell.seed / 100)),
            ("test", "prototype", "overlap", 0.5 - gain),
            ("test", "", "accuracy", 0.9 - gain / 10),
        ]

    claims = judged(tmp_path, "quick", values, run="regularizers")
    assert (claims["R1"].verdict, claims["R1"].tally) == (
        "inconclusive",
        "6 supported, 2 inconclusive",
    )
    assert (
        claims["R1"].describe(claims["R1"].effects[1])
        == "+0.202 [+0.197, +0.207]: AUROC, CM vs Base"
    )
    assert (
        "2 of 3 seeds agree with it, and about 7 would decide"
        in claims["R1"].comparisons[2].explanation()
    )
    assert [claims[name].verdict for name in ("R2", "R9", "R3", "R5")] == [
        "contradicted",
        "supported",
        "not run",
        "not run",
    ]


def test_what_the_papers_own_tables_go_against_is_not_counted(tmp_path):
    claims = judged(tmp_path, "paper", lambda cell: [])
    found = {
        name: {
            (c.benchmark, c.subject.partition(" vs")[0], c.measure.metric)
            for c in claim.comparisons
            if c.not_counted
        }
        for name, claim in claims.items()
    }
    on_aircraft = {("FGVCA 35-35", "LS", "auroc"), ("FGVCA 35-35", "CM", "auroc")}
    assert found["X1"] == on_aircraft
    assert found["R1"] == on_aircraft | {
        ("FGVCA 35-35", "LS", "overlap"),
        ("FGVCA 35-35", "CM", "overlap"),
        ("TIN 100-100", "MU", "overlap"),
    }
    assert found["R2"] == {("FGVCA 35-35", "CM", "accuracy")}
    assert found["R4"] == {("CI 10+", "CM + L2", "auroc")}
    assert {benchmark for benchmark, *_ in found["R9"]} == {"CI 100+", "FGVCA 35-35", "TIN 100-100"}
    assert {subject for _, subject, _ in found["P2"]} == {"Basic + GaussianE"}
    assert not (found["R5"] or found["R6"] or found["P3"] or found["P5"])
    assert len(claims) == 16 and all(claim.comparisons for claim in claims.values())


def test_peeler_meets_each_baselines_own_score_and_missing_ones_keep_the_claim_open(tmp_path):
    def values(cell):
        own = {"softmax": 0.7, "openmax": 0.72, "peeler": 0.8 + cell.seed / 100}[cell.variant]
        by_distance = 0.9 if cell.variant == "peeler" else 1
        aurocs = {"max_softmax": 0.7, "openmax": 0.72, "max_logit": by_distance}
        aurocs[cell.score] = own
        return [
            ("test", "", "accuracy", 0.9),
            *(("test", score, "auroc", value) for score, value in aurocs.items()),
        ]

    study = {"large_scale": {"variants": "softmax,openmax,peeler"}}
    claim = judged(tmp_path, "quick", values, run="large_scale", studies=study)["P1"]
    assert [round(np.mean(one.differences)) for one in claim.comparisons] == [11, 9, 20, 18, 0, 0]
    assert claim.verdict == "inconclusive" and claim.tally.endswith(
        "not run: G-OpenMax, Counterfactual, Confidence"
    )


def test_the_ablations_compare_each_factors_range_with_the_open_set_loss(tmp_path):
    def values(cell):
        moved = 0.01 * cell.swept.get("unseen_classes", 5) * (cell.variant == "peeler")
        return [("test", "max_softmax", "auroc", 0.6 + moved)]

    claim = judged(tmp_path, "paper", values, run="ablations")["P4"]
    assert claim.comparisons[0].differences == pytest.approx([4.2 - 9] * 3)
    assert (claim.verdict, claim.tally) == ("contradicted", "1 contradicted, 2 not counted")


@pytest.mark.parametrize(
    ("study", "tally"),
    [
        (
            {
                "variants": "gaussian_openmax,gaussian,peeler",
                "sweep": {"protocol": ["text"], "unseen_classes": [2, 5]},
            },
            "1 supported",
        ),
        ({"sweep": {"protocol": ["released", "text"]}}, "1 supported"),
        ({"sweep": {"unseen_classes": [5]}}, ""),
        (
            {"benchmarks": "pairs_5w1s", "sweep": {"unseen_classes": [2, 5]}},
            "1 supported, not run: 5-way 1-shot",
        ),
    ],
)
def test_the_ablations_need_two_levels_each_by_its_own_score(tmp_path, study, tally):
    claims = judged(tmp_path, "paper", by_variant, run="ablations", studies={"ablations": study})
    assert claims["P4"].tally == tally


def test_a_factor_without_effect_is_not_contradicted_by_the_noise_of_training(tmp_path):
    noise = np.random.default_rng(0)

    def values(cell):
        return [
            (
                "test",
                "max_softmax",
                "auroc",
                noise.normal(0.6 + 0.01 * (cell.variant == "peeler"), 0.007),
            )
        ]

    sweep = {"ablations": {"sweep": {"unseen_classes": [1, 2, 3, 5, 10]}}}
    assert (
        judged(tmp_path, "paper", values, run="ablations", seeds=40, studies=sweep)["P4"].verdict
        == "supported"
    )


def test_the_papers_own_values_support_every_claim_that_has_some(tmp_path):
    first, second = Published("regularization"), Published("peeler")
    plan = planned_results(tmp_path, "paper", lambda cell: [])

    def values(cell):
        row = plan.published_row(cell.benchmark) + " Adam" * (cell.study == "adam")
        series = regularization_tables.PUBLISHED_SERIES.get((cell.variant, cell.condition))
        for number, measure in regularization_tables.ONE_MEASURE.items():
            if cell.study in plan.first_paper_studies:
                table = {"stacked": 5, "adam": 6, "depth": 7}.get(cell.study, number)
                printed, factor = first.value(table, row, series, measure.metric), measure.factor
            else:
                printed, factor = (
                    peeler_tables.printed_value(plan, second, cell, measure.metric),
                    100,
                )
            scores = (
                {cell.score, *EVERY_MODELS_SCORES} if measure.metric == "auroc" else {measure.score}
            )
            if printed:
                yield from (
                    ("test", score, measure.metric, float(printed) / factor) for score in scores
                )

    claims = judged(tmp_path, "paper", lambda cell: list(values(cell)))
    others = {name: claim.verdict for name, claim in claims.items() if claim.verdict != "supported"}
    assert others.keys() == {"P4", "P6"}  # a figure without numbers, and videos without a download
    assert {one.measure.metric for one in claims["R7"].counted} == {
        "prototype_cosine",
        "closed_cosine",
        "open_cosine",
    }


def with_gains(auroc, ssw):
    def values(cell):
        more = 1 + cell.seed / 100
        return [
            ("test", "prototype", "auroc", 0.5 + more * auroc.get(cell.variant, 0)),
            ("test", "prototype", "overlap", 0.5 - more * auroc.get(cell.variant, 0)),
            ("test", "", "ssw", 1000 + more * ssw.get(cell.variant, 0)),
            ("test", "", "accuracy", 0.9),
        ]

    return values


@pytest.mark.parametrize(
    ("ssw", "verdict"),
    [
        ({"mu": 100}, "supported"),
        ({"ls": 100}, "supported"),
        ({"mu": 0}, "inconclusive"),
        ({}, "contradicted"),
    ],
)
def test_one_regularizer_with_larger_weights_and_a_higher_auroc_is_enough(tmp_path, ssw, verdict):
    singles = ["l2", "ls", "mu", "cm"]
    values = with_gains(dict.fromkeys(singles, 0.1), dict.fromkeys(singles, -100) | ssw)
    claim = judged(tmp_path, "quick", values, run="regularizers")["R8"]
    assert claim.verdict == verdict
    assert {one.verdict for one in claim.effects} >= {verdict}


def test_at_paper_scale_a_missing_benchmark_keeps_a_claim_open(tmp_path):
    values = with_gains(dict.fromkeys(["l2", "ls", "mu", "cm"], 0.1), {})
    claims = judged(
        tmp_path,
        "paper",
        values,
        run="regularizers",
        studies={"regularizers": {"benchmarks": "ci_10"}},
    )
    assert (claims["R3"].verdict, claims["R3"].tally) == (
        "inconclusive",
        "2 supported, not run: TIN 100-100",
    )
    assert claims["R1"].verdict == "inconclusive" and len(claims["R1"].missing) == 4
    assert judged(tmp_path, "quick", values, run="regularizers")["R1"].verdict == "supported"


def test_a_seed_that_did_not_finish_shows_in_the_tally(tmp_path):
    values = with_gains(dict.fromkeys(["l2", "ls", "mu", "cm"], 0.1), {})
    results = planned_results(tmp_path, "quick", values, run="regularizers")
    results.all = [
        replace(cell, waits_for="it diverged") if (cell.variant, cell.seed) == ("l2", 2) else cell
        for cell in results.all
    ]
    assert sections.claims(results)[0].tally == "8 supported; seeds are missing in 2"


def by_variant(cell):
    auroc = {"peeler": 0.85, "gaussian": 0.8, "open_loss": 0.8, "basic": 0.75}.get(
        cell.variant, 0.7
    )
    return [
        ("test", "", "accuracy", 0.9),
        *(("test", score, "auroc", auroc) for score in {cell.score, "max_logit"}),
    ]


@pytest.mark.parametrize(
    ("name", "large_scale", "other", "missing"),
    [
        (
            "P1",
            "softmax,openmax,peeler",
            "g_openmax,counterfactual,confidence",
            ("G-OpenMax", "Counterfactual", "Confidence"),
        ),
        ("P2", "basic,gaussian", "open_loss", ("the open-set loss",)),
        ("P2", "basic,gaussian,peeler", "softmax", ()),
    ],
)
def test_a_claim_needs_its_comparisons_and_not_only_their_variants(
    tmp_path, name, large_scale, other, missing
):
    studies = {
        "large_scale": {"variants": large_scale},
        "mine": {"benchmarks": "cifar_resnet_quick", "variants": other},
    }
    claim = judged(tmp_path, "quick", by_variant, run="large_scale,mine", studies=studies)[name]
    assert (claim.missing, claim.verdict) == (missing, "inconclusive" if missing else "supported")


def test_ways_are_compared_only_between_benchmarks_that_are_otherwise_alike(tmp_path):
    def values(cell):
        return [
            (
                "test",
                cell.score,
                "auroc",
                {"mini_5w1s": 0.6, "mini_10w1s": 0.55, "weak": 0.4}[cell.benchmark],
            )
        ]

    study = {"few_shot": {"benchmarks": "mini_5w1s,mini_10w1s,weak", "variants": "peeler"}}
    claim = judged(
        tmp_path,
        "paper",
        values,
        run="few_shot",
        studies=study,
        benchmarks={"weak": {"like": "mini_5w1s", "width": 8}},
    )["P5"]
    assert [one.differences for one in claim.comparisons if one.differences] == [
        pytest.approx([-5] * 3)
    ] * 2


@pytest.mark.parametrize(("frames", "verdict"), [(0, "supported"), (50, "contradicted")])
def test_discovery_meets_vodcs_quoted_average(tmp_path, frames, verdict):
    results = planned_results(tmp_path, "paper", lambda cell: [], run="discovery")
    results.all = [replace(cell, waits_for=None, folders={"metrics": "m"}) for cell in results.all]
    summary = {
        "values": [("test", "", "misclassified_frames", frames)],
        "videos": [{"name": "cat/1", "misclassified": frames}],
    }
    files.write_json(tmp_path / "m" / files.METRICS, summary)
    claim = sections.claims(results)[-1]
    assert (claim.name, claim.tally) == ("P6", f"3 {verdict}")


@pytest.mark.parametrize(
    ("preset", "overrides", "matched"),
    [
        ("paper", {}, [True, False]),
        ("paper", {"defaults": {"epochs": 499}}, [None, None]),
        ("paper", {"variants": {"l2": {"weight_decay": 0.1}}}, [True, None]),
        ("quick", {}, [None, None]),
    ],
)
def test_a_published_value_is_judged_only_with_the_papers_settings(
    tmp_path, preset, overrides, matched
):
    def values(cell):
        return [("test", "", "accuracy", 0.933 + cell.seed / 10_000)]

    results = planned_results(tmp_path, preset, values, run="regularizers", **overrides)
    row = regularization_tables.results_table(results, Published("regularization"), 2).table.rows[0]
    assert [entry.matched for entry in row[1:3]] == matched


def test_a_smaller_aircraft_image_is_a_departure(tmp_path):
    results = planned_results(
        tmp_path, "paper", lambda cell: [], run="regularizers", datasets={"aircraft": {"side": 112}}
    )
    assert {line for cell in results.all for line in cell.departures} == {
        "FGVC-Aircraft has another side"
    }


def test_the_paper_preset_departs_only_in_its_substitute_for_gidaris_files(tmp_path):
    results = planned_results(tmp_path, "paper", lambda cell: [])
    departing = {
        cell.benchmark: cell.departures
        for cell in results.all
        if cell.departures != [] and not cell.waits_for
    }
    assert departing.keys() == {"mini_resnet"} and "substitute" in departing["mini_resnet"][0]
    assert results.benchmark_title("mini_resnet").endswith("(substitute)")
