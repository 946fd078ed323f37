"""Lets two workflows share a job's output.

Snakemake deletes an output before its job starts, although another workflow may have just made it
and be reading it. Stages replace their files atomically, so they need no such care. Its flag
`update` would copy every output first, and warn of a missing copy at each failure.
"""

from typing import Any

from snakemake.jobs import Job


def keep_outputs_until_replaced() -> None:
    async def remove_only_logs(job: Any) -> None:
        for log in job.log:
            await log.remove()

    Job.remove_existing_output = remove_only_logs
