"""How large a job is, from its settings alone: operations, memory and disk. All are estimates."""

from dataclasses import dataclass
from math import ceil

from osrflow.files import Settings
from osrflow.plan import splits
from osrflow.plan.job import Job

# At width 64 and 32 px: an image's multiply-adds, the parameters, the features for each unit of
# width, and the bytes that each image of a batch was measured to add to training in float32.
_NETWORKS = {
    "resnet18": (0.56e9, 11.2e6, 8, 6.8e6),
    "resnet34": (1.16e9, 21.3e6, 8, 10.4e6),
    "resnet50": (1.30e9, 23.5e6, 32, 34e6),
    "resnet101": (2.52e9, 42.5e6, 32, 56e6),
    "resnet12": (0.38e9, 8.0e6, 8, 5e6),
    "convnet": (0.17e9, 1.0e6, 32, 3e6),
}
_STEM_STRIDES = {"small": 1, "pooled": 2, "imagenet": 4}
_BASE_IMAGES_OF_RELEASED = 75
_PASSES_OF_A_GAN_STEP = {"confidence": 4, "autoencoder": 4}
_BYTES_BEFORE_POOLING = 3.4e6  # what a stem that pools adds to those
_ACTIVATIONS_OF_A_GAN_STEP = {"confidence": 2.3}  # measured, against a classifier's
_BYTES_A_PARAMETER = 24  # with its gradient and the optimizer's state
_CROPS_OF_RELEASED = 10
_CALIBRATION_IMAGES_A_CLASS = 30


@dataclass(frozen=True)
class Network:
    operations: float  # to pass one image forward
    parameters: float
    features: int
    activation_bytes: float  # of one image, kept for the backward pass


def network(settings: Settings, side: int) -> Network:
    backbone = settings.get("backbone") or {
        "family": "convnet",
        "width": settings["generator_width"],
    }
    name, width = f"{backbone['family']}{backbone.get('depth', '')}", backbone["width"]
    multiply_adds, parameters, features, activations = _NETWORKS.get(name, _NETWORKS["resnet18"])
    stem = backbone.get("stem", "small")
    if stem == "auto":
        stem = "small" if side <= 64 else "pooled" if side <= 128 else "imagenet"
    area = (side / _STEM_STRIDES[stem] / 32) ** 2
    widening = width / 64
    if stem != "small":
        activations += _BYTES_BEFORE_POOLING
    return Network(
        operations=2 * multiply_adds * area * widening**2,
        parameters=parameters * widening**2,
        features=ceil(features * width * (area if name == "convnet" else 1)),
        activation_bytes=activations * area * widening,
    )


@dataclass(frozen=True)
class Training:
    network: Network
    steps: int  # with the making of generated images counted as so many steps
    batch: int  # images through the network in a step
    passes: int

    @property
    def step_operations(self) -> float:
        return 3 * self.network.operations * self.batch * self.passes


def known_classes(run: Job) -> int:
    return splits.known_classes(run.inputs["split"].settings, run.data.classes)


def training(run: Job) -> Training:
    settings, data = run.settings, run.data
    share = known_classes(run) / data.classes if data.classes else 1
    split = run.inputs["split"].settings
    images = round(
        data.training_images * share * (1 - split.get("validation", 0) - split.get("test_share", 0))
    )
    if episode := settings.get("episode"):
        drawn = episode["ways"] * (episode["shots"] + episode["queries"])
        batch = drawn + episode.get("open_queries", 0)
        batch += _BASE_IMAGES_OF_RELEASED * (settings["method"] == "few_shot_released")
    elif "images_per_class" in settings:
        batch = drawn = settings["images_per_class"] * known_classes(run)
    else:
        batch = drawn = max(1, min(settings["batch_size"], images))
    steps = settings.get("steps") or max(
        settings["epochs"] * max(1, images // drawn), settings.get("fewest_steps", 0)
    )
    if generated := settings.get("generated_images"):
        batch *= 2
        steps += generated * settings.get("search_steps", 5) // batch
    passes = _PASSES_OF_A_GAN_STEP.get(settings["method"], 1)
    return Training(network(settings, data.side), steps, batch, passes)


def step_bytes(run: Job) -> float:
    """What a training step holds on its device."""
    size = training(run)
    images = size.batch * _ACTIVATIONS_OF_A_GAN_STEP.get(run.settings["method"], 1)
    return images * size.network.activation_bytes + _BYTES_A_PARAMETER * size.network.parameters


def episode_images(job: Job, side: str) -> int:
    """Of the classes on one side, "val" or "test", of a few-shot split."""
    labels, data = job.inputs["split"].settings[side], job.data
    if data.counts:
        return sum(sum(data.counts[label][1:]) for label in labels)
    return len(labels) * data.training_images // data.classes


def embedding_bytes(run: Job) -> int:
    """Of one image in a few-shot evaluation."""
    numbers = network(run.settings, run.data.side).features
    if run.settings["method"] == "few_shot_released":
        numbers *= _CROPS_OF_RELEASED * (run.data.side // 16) ** 2  # it keeps whole maps
    return 4 * numbers * (2 if run.settings["gaussian"] else 1)


def evaluated_images(job: Job) -> int:
    other = job.inputs.get("unknown_dataset")
    return job.data.images + (other.data.images - other.data.training_images if other else 0)


def evaluation_operations(job: Job) -> float:
    settings = job.inputs["run"].settings
    passes = evaluated_images(job) * (4 if settings["method"] == "few_shot_released" else 1)
    if detector := job.settings.get("detector"):
        episode = job.settings["episode"]
        searched = job.settings["count"] * episode["ways"] * episode["shots"]
        passes += 4 * searched * detector["search_steps"]
    return passes * network(settings, job.data.side).operations


def feature_bytes(job: Job) -> int:
    """Of the features and logits of all images."""
    run = job.inputs["run"]
    numbers = network(run.settings, job.data.side).features + known_classes(run)
    return 4 * numbers * evaluated_images(job)


def image_bytes(job: Job) -> int:
    return 3 * job.data.side**2 * job.data.images


def disk_bytes(job: Job) -> int:
    if job.stage == "train":
        return round(4 * training(job).network.parameters)
    if job.stage in ("features", "frames"):
        return feature_bytes(job)
    if job.stage == "episodes":
        episode = job.settings["episode"]
        queries = episode["ways"] * episode["queries"] + episode["open_queries"]
        kept = _CALIBRATION_IMAGES_A_CLASS * len(job.inputs["split"].settings["val"])
        calibration = kept * embedding_bytes(job.inputs["run"])
        return 4 * job.settings["count"] * queries * (episode["ways"] + 2) + calibration
    if job.stage == "prepare":
        return image_bytes(job)
    return job.data.archive_bytes if job.stage == "download" and job.form else 0
