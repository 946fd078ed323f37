"""Results of a real plan, with given values in place of training."""

from osrflow import files
from osrflow.plan.report_spec import plan_report
from osrflow.reporting.results import Results
from project import load_config, new_builder


def planned_results(tmp_path, preset, values, **overrides):
    results = Results(plan_report(new_builder(load_config(preset, **overrides)))[0], tmp_path)
    for place, cell in enumerate(results.all):
        if not cell.waits_for:
            cell.folders["metrics"] = str(
                place
            )  # studies may share a run, but not its given values
            summary = {"values": values(cell), "parameters": 11_000_000}
            files.write_json(cell.folder("metrics") / files.METRICS, summary)
    return results
