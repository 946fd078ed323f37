"""Train one run, unless its model is already there."""

from pathlib import Path

from osrflow import files, run_folder
from osrflow.checksums import sha256
from osrflow.errors import Diverged, UserError
from osrflow.locks import file_lock, is_locked
from osrflow.stages.entry import Stage, run_stage


def main(stage: Stage) -> None:
    run = stage.folder
    if is_locked(run / files.LOCK):
        print(f"{run.name} is being trained by another job. Waiting for it.")
    with file_lock(run / files.LOCK):
        if damage := run_folder.damage(run):
            raise UserError(damage)
        if (run / files.MODEL).exists():
            print(f"{run.name} is already trained.")
        elif divergence := run_folder.divergence(run):
            raise UserError(f"{divergence} To try again as it is, delete {run / files.FAILURE}.")
        else:
            _remove_leftovers(run)
            _train(stage)
        # Also for a finished run, whose job may have been killed right after saving the model.
        _remove_checkpoints(run)
    (run / files.DONE).touch()


def _remove_checkpoints(run: Path) -> None:
    for name in (*files.CHECKPOINTS, files.PROGRESS):
        (run / name).unlink(missing_ok=True)


def _remove_leftovers(run: Path) -> None:
    """Half-written files of a killed job, and the results of a model that was deleted."""
    for path in run.glob(f"{files.PARTIAL_PREFIX}*"):
        path.unlink()
    for folder in run_folder.evaluation_folders(run):
        for path in files.results_in(folder):
            path.unlink(missing_ok=True)


def _train(stage: Stage) -> None:
    # Imported here, so that a finished run does not wait for torch.
    import numpy as np

    from osrflow.models.store import save_model
    from osrflow.training.acceleration import accelerate
    from osrflow.training.checkpoints import Checkpoints
    from osrflow.training.hardware import claim_hardware
    from osrflow.training.loop import train
    from osrflow.training.record import describe_run, load_data, weights_sha256
    from osrflow.training.start import start_method

    dataset, split = load_data(stage)
    weights = weights_sha256(stage)
    parents = {role: run for role, run in stage.inputs.items() if role not in ("dataset", "split")}
    with claim_hardware(stage.device, stage.precision, stage.threads) as hardware:
        method = start_method(stage.settings, dataset, split, hardware, parents, stage.source)
        fast_paths = accelerate(method, stage.compile, stage.cuda_graphs, method.total_steps)
        checkpoints = Checkpoints(stage.folder, 60 * stage.checkpoint_minutes)
        try:
            with checkpoints.catching_signals():
                record = train(method, stage.folder.name, checkpoints)
        except Diverged as error:
            run_folder.note_divergence(stage.folder, str(error))
            _remove_checkpoints(stage.folder)
            raise
        record |= (
            describe_run(stage, hardware, dataset, split) | weights | {"fast_paths": fast_paths}
        )
        if (samples := method.samples()) is not None:
            run_folder.make_room(stage.folder / files.SAMPLES)
            with files.atomic(stage.folder / files.SAMPLES) as partial:
                np.save(partial, samples.cpu().numpy())
        record["training_images"] = np.bincount(method.run.train.labels).tolist()
        run_folder.write_record(stage.folder, record)  # first, so that no model is without one
        save_model(method.network, stage.settings, method.run.inputs, stage.folder)
        record[run_folder.MODEL_SHA256] = run_folder.model_sha256(stage.folder)
        if samples is not None:
            record[run_folder.SAMPLES_SHA256] = sha256(stage.folder / files.SAMPLES)
        run_folder.write_record(stage.folder, record)


if __name__ == "__main__":
    run_stage(main)
