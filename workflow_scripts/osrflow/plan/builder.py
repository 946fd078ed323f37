"""Builds the chain of jobs behind each cell. Cells that need the same job share it."""

from pathlib import Path

from osrflow.files import Settings
from osrflow.plan import evaluations, pretrained, recipes
from osrflow.plan.code import Code
from osrflow.plan.combinations import check_combination
from osrflow.plan.datasets import Datasets
from osrflow.plan.earlier_code import EarlierRuns, matches
from osrflow.plan.job import Job, Jobs
from osrflow.plan.overlap import refuse_overlap
from osrflow.plan.own_splits import whole_split
from osrflow.plan.splits import known_classes, split_settings
from osrflow.plan.studies import Cell, expand

_SHORT_NAMES = {"label_smoothing": "ls", "mixup": "mu", "cutmix": "cm"}


class Builder:
    def __init__(self, config: Settings, code: Code, storage: dict[str, Path]) -> None:
        self.config, self.storage, self.jobs = config, storage, Jobs(code)
        self.datasets = Datasets(config, self.jobs, storage)
        self.earlier = EarlierRuns(storage["results"])
        self.replaced: dict[Job, Job] = {}  # for a run, the finished one of an earlier code
        self.kept: set[str] = set()
        self._weights: dict[str, pretrained.Weights] = {}
        self.cells = expand(config)
        self.shown_once: dict[str, list[str]] = {}  # for each study, why it lacks some variants
        # For a data set, the config key whose `validation` is idle if the data has that part.
        self.validation_keys: dict[str, str] = {}
        self._refuse_overlap()

    def _refuse_overlap(self) -> None:
        """Before any input is read, since osrflow's own files would be taken for a part of it."""
        used = (cell.settings[key] for cell in self.cells for key in ("dataset", "unknown_dataset"))
        for name in dict.fromkeys(used):
            if path := (entry := self.config["datasets"].get(name, {})).get("path"):
                key = entry.get("path_key", f"datasets.{name}.path")
                refuse_overlap(self.storage, key, Path(path).expanduser())

    def _data_name(self, cell: Cell) -> str:
        return self.config["datasets"][cell.settings["dataset"]]["format"]

    def _split(self, cell: Cell, whole: bool = False) -> Job:
        data, other = self.datasets.format(cell), cell.settings["unknown_dataset"]
        check_combination(
            cell, data, self.datasets.format(cell, "unknown_dataset") if other else data
        )
        chooses = self.config["studies"][cell.study].get("deliver", False)
        settings = whole_split(cell, data) if whole else split_settings(cell, data, chooses)
        inputs = {"dataset": self.datasets.job(cell.settings["dataset"])}
        split = self.jobs.add(
            "split",
            f"splits/{self._data_name(cell)}",
            settings,
            inputs,
            [("split", settings["kind"])],
        )
        split.hints.update(self.datasets.names_hint(inputs.values()))
        return split

    def _train(self, cell: Cell, recipe: recipes.Recipe, split: Job) -> Job:
        settings, weights = recipe.settings, None
        if "pretrained" in settings:
            name = settings["pretrained"]
            if name not in self._weights:
                self._weights[name] = pretrained.locate(cell, self.jobs, self.storage)
                if not self._weights[name].download:
                    refuse_overlap(self.storage, "pretrained", self._weights[name].path)
            weights = self._weights[name]
            settings = settings | {"pretrained": weights.identity}
        parts = _network(settings) + [("regularizer", name) for name in settings["regularizers"]]
        parents = {
            role: self._train(cell, parent, split) for role, parent in recipe.parents.items()
        }
        inputs = split.inputs | {"split": split} | parents
        name = f"runs/{self._data_name(cell)}-{describe_run(settings)}"
        run = self.jobs.add(
            "train", name, settings, inputs, parts, weights.path if weights else None
        )
        if weights and weights.download:
            run.wait_for(weights.download)
        return self._or_earlier(run)

    def _or_earlier(self, run: Job) -> Job:
        if not (earlier := self.replaced.get(run) or self.earlier.in_place_of(run)):
            return run
        self.replaced[run] = earlier
        named = any(matches(job.folder, self.config["retrain"]) for job in (earlier, run))
        if self.config["on_code_change"] != "keep" or named:
            return run
        self.kept.update(job.folder for job in (earlier, *trained_runs(earlier).values()))
        return earlier

    def run(self, cell: Cell, whole: bool = False) -> Job:
        split = self._split(cell, whole)
        classes = known_classes(split.settings, split.data.classes)
        return self._train(cell, recipes.recipe(cell, classes), split)

    def outputs_on_all_classes(self, cell: Cell) -> Job:
        run = self.run(cell, whole=True)
        split = run.inputs["split"]
        inputs = split.inputs | {"split": split, "run": run}
        return self.jobs.add("features", f"{run.folder}/eval", {}, inputs, _network(run.settings))

    def _unknown_data(self, cell: Cell) -> dict[str, Job]:
        if not (name := cell.settings["unknown_dataset"]):
            return {}
        known, unknown = self.datasets.format(cell), self.datasets.format(cell, "unknown_dataset")
        if known == unknown and not known.counts:
            raise cell.refuse("unknown_dataset", "it has the same classes as the known data.")
        if unknown.videos:
            raise cell.refuse("unknown_dataset", "videos have no test images.")
        return {"unknown_dataset": self.datasets.unknown_job(name, cell.settings["dataset"])}

    def outputs(self, cell: Cell) -> Job:
        run, settings = self.run(cell), evaluations.output_settings(cell)
        split = run.inputs["split"]
        data = split.inputs | {"split": split} | self._unknown_data(cell)
        runs, parts = {"run": run}, _network(run.settings)
        if "detector" in settings:
            runs["generator"] = self._train(cell, recipes.generator(cell), split)
            parts += [("detector", settings["detector"]["name"]), ("method", "autoencoder")]
        stage = evaluations.STAGES[cell.settings["task"]][0]
        job = self.jobs.add(stage, f"{run.folder}/eval", settings, data | runs, parts)
        if "unknown_dataset" in data:
            job.hints.update(self.datasets.names_hint([data["unknown_dataset"]]))
        needs = evaluations.data_needs(cell, run.settings)
        draws_validation = self.validation_keys.get(cell.settings["dataset"])
        if needs or draws_validation or "unknown_dataset" in data:
            checked: Settings = {"needs": needs}
            if draws_validation:
                checked["validation_set_by"] = draws_validation
            check = self.jobs.add("check", f"{split.folder}/check", checked, data)
            for waiting in (job, *trained_runs(job).values()):
                waiting.wait_for(check)
        return job

    def metrics(self, cell: Cell) -> Job:
        outputs, settings = self.outputs(cell), evaluations.metric_settings(cell)
        task = cell.settings["task"]
        kind = "episode_score" if task == "few_shot" else "score"
        return self.jobs.add(
            evaluations.STAGES[task][1],
            f"{outputs.folder}/metrics",
            settings,
            {"features": outputs, "run": outputs.inputs["run"]},
            [(kind, name) for name in settings.get("scores", ())],
        )

    def fooled(self, series: list[list[Job]]) -> Job:
        """`series` has the metrics of each recipe's seeds. Their names and order decide nothing."""
        inputs: dict[str, Job] = {}
        described = {}
        for seeds in series:
            data = seeds[0].inputs["features"].inputs
            unknown = data.get("unknown_dataset", data["dataset"])
            inputs |= {job.folder: job for job in (unknown, *seeds)}
            folders = tuple(job.folder for job in seeds)
            described[folders] = [
                {"metrics": folder, "dataset": unknown.folder} for folder in folders
            ]
        settings = {"series": [described[folders] for folders in sorted(described)]}
        fooled = self.jobs.add("fooled", "examples/fooled", settings, inputs)
        for seeds in series:
            fooled.wait_for(seeds[0].inputs["features"])  # it reads these too
        return fooled

    def jobs_by_study(self) -> dict[str, list[Job]]:
        """Up to each cell's stored outputs, whether or not the report waits for them."""
        studies: dict[str, dict[str, Job]] = {study: {} for study in self.config["run"]}
        for cell in self.cells:
            if not self.datasets.waits_for(cell):
                studies[cell.study] |= {job.folder: job for job in self.outputs(cell).lineage()}
        return {study: list(jobs.values()) for study, jobs in studies.items()}

    def illustrations(self, cell: Cell) -> Job:
        features = self.outputs(cell)
        inputs = features.inputs | {"features": features}
        return self.jobs.add("illustrations", f"{features.folder}/illustrations", {}, inputs)


def _network(settings: Settings) -> list[tuple[str, str]]:
    """The parts that build a run's network. Their code also decides its evaluation."""
    backbone = [("backbone", settings["backbone"]["family"])] if "backbone" in settings else []
    return [("method", settings["method"]), *backbone]


def trained_runs(job: Job) -> dict[str, Job]:
    """The runs that a job builds on, directly or through other runs, by role."""
    runs = {role: run for role, run in job.inputs.items() if run.stage == "train"}
    return runs | {
        role: parent for run in runs.values() for role, parent in trained_runs(run).items()
    }


def describe_run(settings: Settings) -> str:
    """The readable part of a run's name. It comes from settings, so renaming a variant keeps it."""
    network = f"w{settings.get('generator_width')}"
    if backbone := settings.get("backbone"):
        network = f"{backbone['family']}{backbone.get('depth', '')}w{backbone['width']}"
    method = settings["method"]
    if episode := settings.get("episode"):
        method += f"_{episode['ways']}w{episode['shots']}s"
    ingredients = [name for name in ("gaussian", "open_loss") if settings.get(name)]
    if "pretrained" in settings:
        ingredients.insert(0, "tuned" if settings["backbone_rate"] else "frozen")
    ingredients += [_SHORT_NAMES.get(name, name) for name in sorted(settings["regularizers"])]
    recipe = "_".join(ingredients) or "plain"
    return f"{network}-{method}-{settings['optimizer']['name']}-{recipe}-seed{settings['seed']}"
