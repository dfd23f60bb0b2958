# For `promtool test rules`: a healthy fleet raises no alert, and each fault raises its own.
rule_files:
  - ../../../deploy/chart/monitoring/alerts.yaml
tests:
  - interval: 1m
    input_series:
      - series: 'rootstock_leader{pod="a"}'
        values: '1x240'
      - series: 'rootstock_leader{pod="standby"}'
        values: '0x240'
      - series: 'mcm_machine_controller_frozen'
        values: '0x240'
      - series: 'rootstock_watch_stale{resource="nodes"}'
        values: '1 1 0x238'
      - series: 'mcm_machine_deployment_status_available_replicas{name="pool"}'
        values: '0x10 2x229'
      - series: 'mcm_machine_deployment_info_spec_replicas{name="pool"}'
        values: '2x240'
      - series: 'mcm_machine_current_status_phase{name="m"}'
        values: '-2x3 1x100 -4x120'
      - series: 'rootstock_driver_refused{provider="aws"}'
        values: '0x240'
      - series: 'rootstock_driver_traps_total{provider="aws",kind="timeout"}'
        values: '0x100 1x139'
      - series: 'mcm_cloud_api_driver_requests_failed_total{provider="aws",operation="create_machine"}'
        values: '0+1x240'
      - series: 'rootstock_driver_calls_total{provider="aws",operation="create_machine"}'
        values: '0+10x240'
      - series: 'rootstock_driver_throttled_total{provider="aws",by="host"}'
        values: '0+1x240'
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[4h])', eval_time: 4h, exp_samples: []}
  - interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockDown", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'rootstock_leader{pod="a"}'
        values: '0x20'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockNoLeader", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'mcm_machine_controller_frozen'
        values: '1x20'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockFrozen", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'rootstock_watch_stale{resource="nodes"}'
        values: '1x20'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockWatchStale", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'mcm_machine_deployment_status_available_replicas{name="pool"}'
        values: '1x40'
      - series: 'mcm_machine_deployment_info_spec_replicas{name="pool"}'
        values: '2x40'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockPoolShort", alertstate="firing"})
        eval_time: 35m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'mcm_machine_current_status_phase{name="m"}'
        values: '-2x20'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockMachineNotCreated", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'mcm_machine_current_status_phase{name="m"}'
        values: '-4x200'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockMachineNotDeleted", alertstate="firing"})
        eval_time: 190m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'rootstock_driver_refused{provider="aws"}'
        values: '1x20'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockDriverRefused", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'rootstock_driver_traps_total{provider="aws",kind="trap"}'
        values: '0+1x20'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockDriverTrapping", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'mcm_cloud_api_driver_requests_failed_total{provider="aws",operation="list_machine"}'
        values: '0+3x40'
      - series: 'rootstock_driver_calls_total{provider="aws",operation="list_machine"}'
        values: '0+4x40'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockDriverFailing", alertstate="firing"})
        eval_time: 35m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'rootstock_driver_throttled_total{provider="aws",by="cloud"}'
        values: '0+1x40'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockCloudThrottling", alertstate="firing"})
        eval_time: 35m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - series: 'mcm_machine_deployment_status_replicas{name="stuck"}'
        values: '0x50 3x70'
      - series: 'mcm_machine_deployment_status_updated_replicas{name="stuck"}'
        values: '0x50 1x70'
      - series: 'mcm_machine_deployment_status_unavailable_replicas{name="stuck"}'
        values: '0x50 1x70'
      - series: 'mcm_machine_deployment_status_replicas{name="slow"}'
        values: '200x120'
      - series: 'mcm_machine_deployment_status_updated_replicas{name="slow"}'
        values: '0+1x120'
      - series: 'mcm_machine_deployment_status_unavailable_replicas{name="slow"}'
        values: '1x120'
    promql_expr_test:
      - expr: count by (name) (ALERTS{alertname="RootstockRolloutStuck", alertstate="firing"})
        eval_time: 110m
        exp_samples: [{labels: '{name="stuck"}', value: 1}]
  - interval: 1m
    input_series:
      - series: 'mcm_machine_deployment_status_condition{namespace="stuck",name="pool",condition="Replacing"}'
        values: '1x120'
      - series: 'mcm_machine_deployment_status_replicas{namespace="stuck",name="pool"}'
        values: '3x40 2x4 3x80'
      - series: 'mcm_machine_deployment_status_available_replicas{namespace="stuck",name="pool"}'
        values: '2x120'
      - series: 'mcm_machine_deployment_status_condition{namespace="busy",name="pool",condition="Replacing"}'
        values: '1x120'
      - series: 'mcm_machine_deployment_status_replicas{namespace="busy",name="pool"}'
        values: '101x120'
      - series: 'mcm_machine_deployment_status_available_replicas{namespace="busy",name="pool"}'
        values: '100x120'
      - series: 'rootstock_machines_ended_total{namespace="busy",reason="age"}'
        values: '0+1x120'
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="RootstockReplacementStuck", alertstate="firing"})
        eval_time: 60m
        exp_samples: [{labels: '{namespace="stuck"}', value: 1}]
  - interval: 1m
    input_series:
      - series: 'mcm_machine_deployment_status_condition{name="pool",condition="WideOutage"}'
        values: '1x20'
      - series: 'mcm_machine_deployment_status_condition{name="pool",condition="Held"}'
        values: '1x740'
    promql_expr_test:
      - expr: count(ALERTS{alertname="RootstockWideOutage", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="RootstockLongHold", alertstate="firing"})
        eval_time: 730m
        exp_samples: [{value: 1}]
