# Alerts about placerd itself and whole cells. The rest are risks, which `placerd alerts` forwards.
# Replace `docs/runbook.md` with the address at which your on-call staff can read that page.
groups:
  - name: placerd
    rules:
      - alert: PlacerdNoLeader
        expr: |
          group by (cell) (up{job="placerd"})
          unless on (cell) (placerd_leader * placerd_ready == 1)
        for: 1m
        labels: {level: critical}
        annotations:
          summary: Cell {{ $labels.cell }} has no working leader, so requests go unanswered.
          runbook_url: docs/runbook.md#placerdnoleader

      - alert: PlacerdHalted
        expr: max by (cell, reason) (placerd_halted) == 1
        for: 30s
        labels: {level: critical}
        annotations:
          summary: Cell {{ $labels.cell }} has halted ({{ $labels.reason }}) and needs an operator.
          runbook_url: docs/runbook.md#placerdhalted

      - alert: PlacerdOutage
        expr: max by (cell, part) (placerd_outage) == 1
        for: 2m
        labels: {level: warn}
        annotations:
          summary: A daemon of cell {{ $labels.cell }} keeps retrying a fault ({{ $labels.part }}).
          runbook_url: docs/runbook.md#placerdoutage

      - alert: PlacerdDaemonDown
        expr: max by (cell, instance) (up{job="placerd"}) == 0
        for: 5m
        labels: {level: warn}
        annotations:
          summary: Daemon {{ $labels.instance }} of cell {{ $labels.cell }} cannot be scraped.
          runbook_url: docs/runbook.md#placerddaemondown

      - alert: PlacerdNotScraped
        expr: absent(up{job="placerd"})
        for: 5m
        labels: {level: critical}
        annotations:
          summary: Prometheus has no placerd targets, so the other rules cannot fire.
          runbook_url: docs/runbook.md#placerdnotscraped

      - alert: PlacerdLeaderFlapping
        expr: sum by (cell) (increase(placerd_leader_terms_total[15m])) > 5
        labels: {level: warn}
        annotations:
          summary: The leader of cell {{ $labels.cell }} keeps being interrupted.
          runbook_url: docs/runbook.md#placerdleaderflapping

      - alert: PlacerdRedisHealed
        # A daemon that heals as it starts has done so before its first scrape.
        expr: |
          group by (cell) (
            increase(placerd_healings_total[15m]) > 0
            or (placerd_healings_total > 0 and on (cell, instance) time() - process_start_time_seconds < 900))
        labels: {level: warn}
        annotations:
          summary: Redis lost some of cell {{ $labels.cell }}, which was put back from Kafka.
          runbook_url: docs/runbook.md#placerdredishealed

      - alert: PlacerdSlowDecisions
        expr: |
          histogram_quantile(0.99,
            sum by (cell, le) (rate(placerd_decision_latency_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {level: warn}
        annotations:
          summary: The 99th percentile of decision latency in cell {{ $labels.cell }} is {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#placerdslowdecisions

      - alert: PlacerdManyRejections
        expr: |
          sum by (cell) (rate(placerd_decisions_total{cause="request", outcome="rejected"}[5m]))
            / sum by (cell) (rate(placerd_decisions_total{cause="request", outcome=~"placed|rejected|waiting"}[5m]))
            > 0.1
          and
          sum by (cell) (increase(placerd_decisions_total{cause="request", outcome="rejected"}[5m])) >= 5
        for: 15m
        labels: {level: warn}
        annotations:
          summary: Cell {{ $labels.cell }} rejects {{ $value | humanizePercentage }} of requests.
          runbook_url: docs/runbook.md#placerdmanyrejections

      - alert: PlacerdLagging
        expr: max by (cell, topic) (placerd_consumer_lag_records) > 1000
        for: 5m
        labels: {level: warn}
        annotations:
          summary: Cell {{ $labels.cell }} is {{ $value | humanize }} records behind on {{ $labels.topic }}.
          runbook_url: docs/runbook.md#placerdlagging

      - alert: PlacerdOutboxStuck
        expr: |
          # A busy outbox is seldom empty, so what counts is that nothing leaves it.
          (
            max by (cell) (placerd_outbox_records) > 0
            and sum by (cell) (rate(placerd_published_records_total[2m])) == 0
          )
          or max by (cell) (placerd_consumers_paused) == 1
        for: 1m
        labels: {level: critical}
        annotations:
          summary: Cell {{ $labels.cell }} cannot get its decisions into Kafka.
          runbook_url: docs/runbook.md#placerdoutboxstuck

      - alert: PlacerdDeadLetters
        expr: sum by (cell) (increase(placerd_dead_letters_total[10m])) > 0
        labels: {level: warn}
        annotations:
          summary: Cell {{ $labels.cell }} has received events that it cannot use.
          runbook_url: docs/runbook.md#placerddeadletters

      - alert: PlacerdExceptions
        expr: sum by (cell) (increase(placerd_failures_total[10m])) > 0
        labels: {level: warn}
        annotations:
          summary: The daemon of cell {{ $labels.cell }}, or a plugin, has raised an exception.
          runbook_url: docs/runbook.md#placerdexceptions

      - alert: PlacerdAlertRouterDown
        expr: |
          group by (cell) (up{job=~"placerd|placerd-alerts"})
          unless on (cell) (up{job="placerd-alerts"} == 1)
        for: 2m
        labels: {level: critical}
        annotations:
          summary: Cell {{ $labels.cell }} has no alert router, so its risks page nobody.
          runbook_url: docs/runbook.md#placerdalertrouterdown

      - alert: PlacerdAlertRouterFailing
        expr: |
          max by (cell) (placerd_alerts_unreachable_members) > 0
          or sum by (cell) (rate(placerd_alerts_delivery_failures_total[2m])) > 0
          or max by (cell) (placerd_alerts_following) == 0
        for: 5m
        labels: {level: critical}
        annotations:
          summary: The alert router of cell {{ $labels.cell }} cannot read risks or deliver them.
          runbook_url: docs/runbook.md#placerdalertrouterfailing

      # Each team hears of its own risk. Several at once point to a cause that they share.
      - alert: PlacerdManyStalledRollouts
        expr: max by (cell) (placerd_risks_firing{kind="rollout_stalled", level="warn"}) >= 3
        for: 10m
        labels: {level: warn}
        annotations:
          summary: Cell {{ $labels.cell }} has {{ $value }} halted rollouts.
          runbook_url: docs/runbook.md#placerdmanystalledrollouts

      - alert: PlacerdManyFlappingNodes
        expr: max by (cell) (placerd_risks_firing{kind="node_flapping", level="warn"}) >= 3
        for: 10m
        labels: {level: warn}
        annotations:
          summary: Cell {{ $labels.cell }} has {{ $value }} flapping nodes.
          runbook_url: docs/runbook.md#placerdmanyflappingnodes

      - alert: PlacerdManyExposedQuorums
        expr: max by (cell) (placerd_risks_firing{kind="quorum_in_one_zone", level="warn"}) >= 3
        for: 10m
        labels: {level: warn}
        annotations:
          summary: In cell {{ $labels.cell }}, {{ $value }} workloads would lose their quorum with one zone.
          runbook_url: docs/runbook.md#placerdmanyexposedquorums

      - alert: PlacerdManyStarvedRequests
        expr: max by (cell) (placerd_risks_firing{kind="request_starved", level="warn"}) >= 3
        for: 10m
        labels: {level: warn}
        annotations:
          summary: In cell {{ $labels.cell }}, {{ $value }} requests that are owed room have waited over an hour.
          runbook_url: docs/runbook.md#placerdmanystarvedrequests

      # One large request evicts many replicas at once, so what counts is that it goes on.
      - alert: PlacerdManyEvictions
        expr: |
          sum by (cell) (increase(placerd_evicted_replicas_total[5m]))
          > clamp_min(0.02 * max by (cell) (placerd_replicas), 5)
        for: 15m
        labels: {level: warn}
        annotations:
          summary: Cell {{ $labels.cell }} keeps evicting replicas, so work is being lost.
          runbook_url: docs/runbook.md#placerdmanyevictions

      - alert: PlacerdManyUnhealthyGpus
        expr: |
          sum by (cell) (max by (cell, zone) (placerd_zone_unhealthy_gpus))
          >= clamp_min(0.05 * sum by (cell) (max by (cell, zone) (placerd_zone_allocatable_gpus)), 3)
        for: 10m
        labels: {level: warn}
        annotations:
          summary: Cell {{ $labels.cell }} has {{ $value }} unhealthy GPUs.
          runbook_url: docs/runbook.md#placerdmanyunhealthygpus

      # Stranded GPU does no harm while most of what is free can still be used.
      - alert: PlacerdGpusStranded
        expr: |
          sum by (cell) (max by (cell, zone) (placerd_zone_stranded_gpus))
          > clamp_min(0.1 * sum by (cell) (max by (cell, zone) (placerd_zone_allocatable_gpus)), 2)
          > 0.5 * sum by (cell) (max by (cell, zone) (placerd_zone_free_gpus))
        for: 15m
        labels: {level: warn}
        annotations:
          summary: Cell {{ $labels.cell }} has {{ $value | humanize }} GPUs free that its work cannot use.
          runbook_url: docs/runbook.md#placerdgpusstranded

      # It always fires. Send it to a service that pages when it stops coming.
      - alert: PlacerdDeadMansSwitch
        expr: vector(1)
        labels: {level: info}
        annotations:
          summary: Prometheus and Alertmanager are delivering placerd's alerts.
          runbook_url: docs/runbook.md#placerddeadmansswitch
