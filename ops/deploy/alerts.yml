groups:
  - name: agent-room
    rules:
      - alert: AgentRoomServiceDown
        expr: up{job=~"agent-room-.+"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A process does not answer. Read its log, and start it again.

      - alert: AgentRoomServiceMissing
        expr: |
          label_replace(absent(up{job="agent-room-actors"} == 1), "service", "actors", "", "")
            or label_replace(absent(up{job="agent-room-edge"} == 1), "service", "edge", "", "")
            or label_replace(absent(up{job="agent-room-dashboard"} == 1), "service", "dashboard", "", "")
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Every process of one service is down. Start one.

      - alert: AgentRoomBusLost
        expr: agent_room_bus_connected == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A process has lost NATS, or still waits to start. Its log says for what.

      - alert: AgentRoomDatabaseLost
        expr: agent_room_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A host gets no answer from PostgreSQL. Check the server, its disk and its connections.

      - alert: AgentRoomDiskFull
        expr: agent_room_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: The database's disk is full, so commands are refused. Free some space on it.

      - alert: AgentRoomPartitionsUnserved
        expr: sum(agent_room_partitions_held) < 16
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Some circles have no host. Check JetStream, and that every host is scraped.

      - alert: AgentRoomBacklog
        expr: max(agent_room_queued_commands) > 200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Commands queue up. Look for a flooded circle, a slow disk or a busy host.

      - alert: AgentRoomRequestsFailing
        expr: |
          sum(rate(agent_room_requests_total{code=~"unavailable|unconfirmed|internal"}[5m]))
            / sum(rate(agent_room_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1 % of requests fail through no fault of the caller. See the other alerts.

      - alert: AgentRoomPostsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(agent_room_request_seconds_bucket{op="post"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Posts take over a second at p99. Check PostgreSQL's disk and the hosts' CPU.

      - alert: AgentRoomChainBroken
        expr: max(agent_room_broken_circles) > 0
        labels: {severity: critical}
        annotations:
          summary: A circle's log does not verify. Keep the database as it is, and run agent-room verify.

      - alert: AgentRoomSigningKeyMissing
        expr: agent_room_signing_key_present == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A host cannot sign checkpoints. Give it the signing folder of the others.

      - alert: AgentRoomEdgeNearlyFull
        expr: agent_room_subscriptions > 16000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An edge holds over 80 % of the wakers that it can. Add an edge.

      - alert: AgentRoomFilesNearlyOut
        expr: process_open_fds{job=~"agent-room-.+"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A process is running out of file descriptors. Raise its limit.

      - alert: AgentRoomErrorsLogged
        expr: increase(agent_room_log_lines_total{level="error"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A process has logged an error. Read its log.
