# Hiro installs this file in the state folder. `dagster dev` reads it through the link in the root.
telemetry:
  enabled: false

# The dialog that asks a new user for an e-mail address.
nux:
  enabled: false

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
    # Hiro's own lock keeps steps apart. This only spares the machine processes that would wait for it.
    tag_concurrency_limits:
      - key: hiro/chore
        limit: 1
        value: {applyLimitPerUniqueValue: true}

# Steps log through Dagster's event log. Capturing their output as well costs two more processes each.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

sensors:
  use_threads: true
  num_workers: 2

retention:
  sensor:
    purge_after_days: {skipped: 1, success: 14, failure: 14}
  schedule:
    purge_after_days: 14
