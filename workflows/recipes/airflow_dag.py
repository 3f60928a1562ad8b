"""Runs a workflow every night in Airflow 3. Put this file in the folder of DAGs.

It calls the command, so semspace need not be installed in Airflow's environment.
The variables `semspace_command` and `semspace_workflow` hold the two paths.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

EXIT_BUSY = 3

with DAG(
    "semspace",
    schedule="30 2 * * *",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
):
    BashOperator(
        task_id="run",
        bash_command='exec "$SEMSPACE" run "$WORKFLOW"',
        env={
            "SEMSPACE": "{{ var.value.get('semspace_command', 'semspace') }}",
            "WORKFLOW": "{{ var.value.semspace_workflow }}",
        },
        append_env=True,
        skip_on_exit_code=EXIT_BUSY,
        retries=2,  # a retry goes on where the last try stopped
        retry_delay=timedelta(minutes=5),
    )
