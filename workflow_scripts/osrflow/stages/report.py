"""Write a report from stored metrics."""

from osrflow import files
from osrflow.publishing import publish
from osrflow.reporting.page import write_report
from osrflow.reporting.results import Results
from osrflow.stages.entry import Stage, run_stage


def main(stage: Stage) -> None:
    folder = stage.results / stage.settings["name"]
    # The page has one name for all its versions, so no older stamp may vouch for the new one.
    for stamp in folder.glob(".built-*"):
        stamp.unlink()
    write_report(Results(stage.settings, stage.results), folder)
    if delivery := stage.settings["delivery"]:
        decision = files.read_json(stage.results / delivery / files.DECISION)
        publish(decision, stage.results, folder / files.DELIVERED)
    files.write_json(folder / files.REPORT_SPEC, stage.spec)
    print(f"The report is in {folder / 'report.html'}")


if __name__ == "__main__":
    run_stage(main)
