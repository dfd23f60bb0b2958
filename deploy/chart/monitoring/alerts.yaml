# What to do about each is in docs/operating.md.
groups:
  - name: rootstock
    rules:
      - alert: RootstockDown
        expr: absent(rootstock_leader)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No rootstock process is being scraped."
      - alert: RootstockNoLeader
        expr: max without (instance, pod) (rootstock_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "rootstock runs but holds no lease, so it does nothing."
      - alert: RootstockFrozen
        expr: max by (namespace) (mcm_machine_controller_frozen) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "An API server is unreachable, so Machines are left alone."
      - alert: RootstockWatchStale
        expr: max by (namespace, resource) (rootstock_watch_stale) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Changes to {{ $labels.resource }} are going unseen."
      - alert: RootstockPoolShort
        expr: |-
          max by (namespace, name) (mcm_machine_deployment_status_available_replicas)
          < max by (namespace, name) (mcm_machine_deployment_info_spec_replicas)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has fewer available Machines than it should."
      - alert: RootstockRolloutStuck
        expr: |-
          max by (namespace, name) (mcm_machine_deployment_status_condition{condition="Progressing"}) == 0
          or (
            max by (namespace, name) (mcm_machine_deployment_status_replicas)
            > max by (namespace, name) (mcm_machine_deployment_status_updated_replicas)
            and max by (namespace, name) (min_over_time(mcm_machine_deployment_status_unavailable_replicas[45m])) > 0
            and max by (namespace, name) (max_over_time(mcm_machine_deployment_status_updated_replicas[45m]))
            <= max by (namespace, name) (max_over_time(mcm_machine_deployment_status_updated_replicas[45m] offset 45m))
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.name }} makes no progress."
      - alert: RootstockReplacementStuck
        expr: |-
          max by (namespace, name) (mcm_machine_deployment_status_condition{condition="Replacing"}) == 1
          and max by (namespace, name) (max_over_time(mcm_machine_deployment_status_replicas[10m]))
          > max by (namespace, name) (max_over_time(mcm_machine_deployment_status_available_replicas[10m]))
          unless on (namespace)
          increase(rootstock_machines_ended_total{reason=~"request|notice|drift|age|outage"}[15m]) > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "Machines of {{ $labels.name }} are to be replaced, and no successor joins."
      - alert: RootstockWideOutage
        expr: max by (namespace, name) (mcm_machine_deployment_status_condition{condition="WideOutage"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Many Nodes of {{ $labels.name }} are silent. Their VMs are kept until a new Node has joined."
      - alert: RootstockLongHold
        expr: max by (namespace, name) (mcm_machine_deployment_status_condition{condition="Held"}) == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has been under a hold for half a day, and is not repaired."
      - alert: RootstockMachineNotCreated
        expr: max by (namespace, name) (mcm_machine_current_status_phase) == -2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The VM of {{ $labels.name }} cannot be made or initialized."
      - alert: RootstockMachineNotDeleted
        expr: max by (namespace, name) (mcm_machine_current_status_phase) == -4
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has been terminating for longer than a drain may take."
      - alert: RootstockDriverRefused
        expr: max by (namespace, provider) (rootstock_driver_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The ConfigMap of the {{ $labels.provider }} driver is refused."
      - alert: RootstockDriverTrapping
        expr: sum by (namespace, provider, kind) (increase(rootstock_driver_traps_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "The sandbox keeps ending calls of the {{ $labels.provider }} driver ({{ $labels.kind }})."
      - alert: RootstockDriverFailing
        expr: |-
          sum by (namespace, provider, operation) (rate(mcm_cloud_api_driver_requests_failed_total[1h]))
          / sum by (namespace, provider, operation) (rate(rootstock_driver_calls_total[1h])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Most {{ $labels.operation }} calls of the {{ $labels.provider }} driver fail."
      - alert: RootstockCloudThrottling
        expr: sum by (namespace, provider) (rate(rootstock_driver_throttled_total{by="cloud"}[5m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The {{ $labels.provider }} cloud keeps throttling requests."
