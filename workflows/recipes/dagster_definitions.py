"""Runs a workflow every night in Dagster, in an environment that has semspace.

SEMSPACE_WORKFLOW=/data/news/workflow.toml dagster dev -f dagster_definitions.py
"""

import os

import dagster as dg

import semspace as ss


@dg.asset(retry_policy=dg.RetryPolicy(max_retries=2, delay=300))  # a retry goes on where it stopped
def semspace_store() -> dg.MaterializeResult[None]:
    record = ss.run(os.environ["SEMSPACE_WORKFLOW"])
    return dg.MaterializeResult(
        data_version=dg.DataVersion(str(record["version"])),
        metadata={"record": dg.MetadataValue.json(record)},
    )


nightly = dg.ScheduleDefinition(name="semspace", target=semspace_store, cron_schedule="30 2 * * *")
defs = dg.Definitions(assets=[semspace_store], schedules=[nightly])
