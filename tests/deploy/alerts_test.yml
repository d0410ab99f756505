# For `promtool test rules`: a healthy room raises no alert, and a broken one raises each.
rule_files: [../../ops/deploy/alerts.yml]

tests:
  - name: healthy, with a host that restarts and callers who are refused
    interval: 1m
    input_series:
      - {series: 'up{job="agent-room-actors", instance="1"}', values: 1+0x20}
      - {series: 'up{job="agent-room-actors", instance="2"}', values: 1+0x19 0}
      - {series: 'up{job="agent-room-edge"}', values: 1+0x20}
      - {series: 'up{job="agent-room-dashboard"}', values: 1+0x20}
      - {series: 'up{job="another"}', values: 0+0x20}
      - {series: agent_room_bus_connected, values: 1+0x20}
      - {series: agent_room_database_up, values: 1+0x20}
      - {series: agent_room_disk_full, values: 0+0x20}
      - {series: 'agent_room_partitions_held{instance="1"}', values: 8+0x20}
      - {series: 'agent_room_partitions_held{instance="2"}', values: 8+0x19 0}
      - {series: agent_room_queued_commands, values: 30+0x20}
      - {series: 'agent_room_requests_total{code="ok"}', values: 0+1000x20}
      - {series: 'agent_room_requests_total{code="rate_limited"}', values: 0+1000x20}
      - {series: 'agent_room_requests_total{code="unavailable"}', values: 0+1x20}
      - {series: 'agent_room_request_seconds_bucket{op="post", le="0.1"}', values: 0+100x20}
      - {series: 'agent_room_request_seconds_bucket{op="post", le="+Inf"}', values: 0+100x20}
      - {series: agent_room_broken_circles, values: 0+0x20}
      - {series: agent_room_signing_key_present, values: 1+0x20}
      - {series: agent_room_subscriptions, values: 2000+0x20}
      - {series: 'process_open_fds{job="agent-room-edge"}', values: 2100+0x20}
      - {series: 'process_max_fds{job="agent-room-edge"}', values: 65536+0x20}
      - {series: 'agent_room_log_lines_total{level="error"}', values: 0+0x20}
      - {series: 'agent_room_log_lines_total{level="warning"}', values: 0+1x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}

  - name: broken in every way
    interval: 1m
    input_series:
      - {series: 'up{job="agent-room-actors"}', values: 1+0x20}
      - {series: 'up{job="agent-room-edge"}', values: 0+0x20}
      - {series: agent_room_bus_connected, values: 0+0x20}
      - {series: agent_room_database_up, values: 0+0x20}
      - {series: agent_room_disk_full, values: 1+0x20}
      - {series: agent_room_partitions_held, values: 8+0x20}
      - {series: agent_room_queued_commands, values: 256+0x20}
      - {series: 'agent_room_requests_total{code="ok"}', values: 0+1000x20}
      - {series: 'agent_room_requests_total{code="unconfirmed"}', values: 0+20x20}
      - {series: 'agent_room_request_seconds_bucket{op="post", le="1.0"}', values: 0+90x20}
      - {series: 'agent_room_request_seconds_bucket{op="post", le="2.5"}', values: 0+100x20}
      - {series: 'agent_room_request_seconds_bucket{op="post", le="+Inf"}', values: 0+100x20}
      - {series: agent_room_broken_circles, values: 0+0x19 1}
      - {series: agent_room_signing_key_present, values: 0+0x20}
      - {series: agent_room_subscriptions, values: 19000+0x20}
      - {series: 'process_open_fds{job="agent-room-edge"}', values: 1000+0x20}
      - {series: 'process_max_fds{job="agent-room-edge"}', values: 1024+0x20}
      - {series: 'agent_room_log_lines_total{level="error"}', values: 0+0x19 1}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="AgentRoomServiceDown"}', value: 1}
          - {labels: '{alertname="AgentRoomServiceMissing"}', value: 2}
          - {labels: '{alertname="AgentRoomBusLost"}', value: 1}
          - {labels: '{alertname="AgentRoomDatabaseLost"}', value: 1}
          - {labels: '{alertname="AgentRoomDiskFull"}', value: 1}
          - {labels: '{alertname="AgentRoomPartitionsUnserved"}', value: 1}
          - {labels: '{alertname="AgentRoomBacklog"}', value: 1}
          - {labels: '{alertname="AgentRoomRequestsFailing"}', value: 1}
          - {labels: '{alertname="AgentRoomPostsSlow"}', value: 1}
          - {labels: '{alertname="AgentRoomChainBroken"}', value: 1}
          - {labels: '{alertname="AgentRoomSigningKeyMissing"}', value: 1}
          - {labels: '{alertname="AgentRoomEdgeNearlyFull"}', value: 1}
          - {labels: '{alertname="AgentRoomFilesNearlyOut"}', value: 1}
          - {labels: '{alertname="AgentRoomErrorsLogged"}', value: 1}
