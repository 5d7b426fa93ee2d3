# The instance that the coordinator and its workers share. Each machine reads the address for itself.
storage:
  postgres:
    postgres_url:
      env: HIRO_SQLALCHEMY_URL

telemetry:
  enabled: false

compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
