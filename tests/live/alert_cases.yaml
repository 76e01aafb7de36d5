# For `promtool test rules`. A sample is a minute, and `0x9` is ten of them.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a leak keeps its wait through a gap and a new site, and resolves when its process ends
    interval: 1m
    input_series:
      - {series: 'livebytes_finding{instance="n:9851", pid="7", comm="api", unit="api.service", kind="growth"}', values: 1x9 stale}
      - {series: 'livebytes_finding{instance="n:9851", pid="7", comm="api", unit="api.service", kind="growth", site="keep < main"}', values: _x12 1x8 stale _ 1x18 stale}
      - {series: 'livebytes_finding_growth_bytes_per_second{instance="n:9851", pid="7", comm="api", unit="api.service", kind="growth"}', values: 4096x9 stale}
      - {series: 'livebytes_finding_growth_bytes_per_second{instance="n:9851", pid="7", comm="api", unit="api.service", kind="growth", site="keep < main"}', values: _x12 4096x8 stale _ 4096x18 stale}
      - {series: 'livebytes_running{instance="n:9851", pid="7", comm="api", unit="api.service"}', values: 1x20 stale 1x18 0 stale}
    alert_rule_test:
      - {alertname: LivebytesSteadyGrowth, eval_time: 29m}
      - alertname: LivebytesSteadyGrowth
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "n:9851", pid: "7", comm: api, unit: api.service}
            exp_annotations:
              summary: api (pid 7) keeps growing, by 4kiB a second
              site: keep < main
              workload: api.service
              next_step: >-
                See what holds the memory:
                curl -fX POST -H "Authorization: Bearer $TOKEN" -o heap.db "http://n:9851/capture/inspect?pid=7" && livebytes report heap.db.
                Without captures, run there: livebytes inspect -p 7
      - {alertname: LivebytesSteadyGrowth, eval_time: 41m}

  - name: of growing processes, only those that run, are named and last are told of
    interval: 1m
    input_series:
      - {series: 'livebytes_finding{pid="1", comm="mappings", kind="growth"}', values: 1x60}
      - {series: 'livebytes_running{pid="1", comm="mappings"}', values: 1x60}
      - {series: 'livebytes_finding{pid="2", comm="warm-up", kind="growth"}', values: 1x19 stale _x9 1x19 stale}
      - {series: 'livebytes_running{pid="2", comm="warm-up"}', values: 1x60}
      - {series: 'livebytes_finding{pid="3", comm="trickle", kind="growth"}', values: 1x60}
      - {series: 'livebytes_finding_growth_bytes_per_second{pid="3", comm="trickle", kind="growth"}', values: 1000x60}
      - {series: 'livebytes_running{pid="3", comm="trickle"}', values: 1x60}
      - {series: 'livebytes_finding{pid="4", comm="ended", kind="growth"}', values: 1x60}
      - {series: 'livebytes_running{pid="4", comm="ended"}', values: 1x27 0x32}
      - {series: 'livebytes_finding{pid="other", comm="other", kind="growth"}', values: 1x60}
      - {series: 'livebytes_finding_time_to_limit_seconds{pid="other", comm="other", kind="growth"}', values: 600x60}
      - {series: 'livebytes_running{pid="other", comm="other"}', values: 1x60}
      - {series: 'livebytes_finding{pid="5", comm="retains", kind="retention"}', values: 1x60}
      - {series: 'livebytes_running{pid="5", comm="retains"}', values: 1x60}
    promql_expr_test:
      - expr: &fired group by (alertname, comm, cgroup, kind) (present_over_time(ALERTS{alertstate="firing"}[2h]))
        eval_time: 60m
        exp_samples: [{labels: '{alertname="LivebytesSteadyGrowth", comm="mappings"}', value: 1}]

  - name: a cgroup's growth is told of, unless it is a process's that has been
    interval: 1m
    input_series:
      - {series: 'livebytes_finding{instance="n:9851", cgroup="/spool", kind="cgroup_growth", site="shared"}', values: 1x60}
      - {series: 'livebytes_finding_growth_bytes_per_second{instance="n:9851", cgroup="/spool", kind="cgroup_growth", site="shared"}', values: 8192x19 stale _ 8192x38}
      - {series: 'livebytes_finding_growth_bytes_per_second{cgroup="/leak", kind="cgroup_growth", site="anonymous"}', values: 8192x60}
      - {series: 'livebytes_finding{cgroup="/leak", pid="1", comm="api", kind="growth"}', values: _x4 1x56}
      - {series: 'livebytes_running{cgroup="/leak", pid="1", comm="api"}', values: 1x60}
      - {series: 'livebytes_finding_growth_bytes_per_second{cgroup="/forks", kind="cgroup_growth", site="anonymous"}', values: _x15 8192x45}
      - {series: 'livebytes_finding_growth_bytes_per_second{cgroup="/warm-up", kind="cgroup_growth", site="shared"}', values: 8192x29 stale}
      - {series: 'livebytes_finding_growth_bytes_per_second{cgroup="/trickle", kind="cgroup_growth", site="kernel"}', values: 1000x60}
      - {series: 'livebytes_finding_growth_bytes_per_second{cgroup="/ended", kind="cgroup_growth", site="shared"}', values: 8192x37 stale}
      - {series: 'livebytes_running{cgroup="/ended", pid="2", comm="job"}', values: 1x36 0 stale}
      - {series: 'livebytes_finding_growth_bytes_per_second{cgroup="other", kind="cgroup_growth", site="shared"}', values: 8192x60}
    alert_rule_test:
      - alertname: LivebytesCgroupGrowth
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "n:9851", cgroup: /spool}
            exp_annotations:
              summary: cgroup /spool keeps growing, by 8kiB a second
              part: shared
              site: unknown
              workload: /spool
              next_step: Read its findings at http://n:9851/
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="LivebytesCgroupGrowth", cgroup="/spool"}', value: 1}
          - {labels: '{alertname="LivebytesCgroupGrowth", cgroup="/forks"}', value: 1}
          - {labels: '{alertname="LivebytesSteadyGrowth", cgroup="/leak", comm="api"}', value: 1}

  - name: under the Operator, shared memory nears the limit while the RSS is flat
    interval: 1m
    input_series:
      - {series: 'livebytes_finding{instance="n:9851", pod="livebytes-a", exported_pod="uid", cgroup="/c", kind="cgroup_growth", site="shared"}', values: 1x20}
      - {series: 'livebytes_finding_time_to_limit_seconds{instance="n:9851", pod="livebytes-a", exported_pod="uid", cgroup="/c", kind="cgroup_growth", site="shared"}', values: 3600x5 stale _ 3600x12}
      - {series: 'livebytes_finding{instance="n:9851", pod="livebytes-a", exported_pod="uid", cgroup="/c", pid="8", comm="spooler", kind="growth", site="spool"}', values: _x10 1x10}
      - {series: 'livebytes_finding_time_to_limit_seconds{instance="n:9851", pod="livebytes-a", exported_pod="uid", cgroup="/c", pid="8", comm="spooler", rank="0", kind="growth", site="spool"}', values: _x10 3600x10}
      - {series: 'livebytes_finding_growth_bytes_per_second{instance="n:9851", pod="livebytes-a", exported_pod="uid", cgroup="/c", pid="8", comm="spooler", kind="growth", site="spool"}', values: _x10 9000x10}
      - {series: 'livebytes_rss_bytes{instance="n:9851", cgroup="/c", pid="8"}', values: 1e6x20}
      - {series: 'livebytes_running{instance="n:9851", cgroup="/c", pid="8"}', values: 1x20}
      - {series: 'livebytes_rss_bytes{instance="n:9851", cgroup="/c", pid="9"}', values: 1e9x20}
      - {series: 'livebytes_running{instance="n:9851", cgroup="/c", pid="9"}', values: 1x20}
      - {series: 'kube_pod_info{uid="uid", namespace="shop", pod="cart-0"}', values: 1x20}
    alert_rule_test:
      - {alertname: LivebytesMemoryLimitAhead, eval_time: 14m}
      - alertname: LivebytesMemoryLimitAhead
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "n:9851", pod: livebytes-a, exported_pod: uid, cgroup: /c}
            exp_annotations:
              summary: cgroup /c reaches the memory limit that it runs under in 1h 0m 0s
              part: shared
              site: spool
              workload: shop/cart-0
              next_step: >-
                Record what it allocates:
                curl -fX POST -H "Authorization: Bearer $TOKEN" -o growth.db "http://n:9851/capture/trace?pid=8&duration=30s&sample=512KiB" && livebytes report growth.db.
                Without captures, or for the kernel's memory, run there: livebytes trace -p 8 --view heap,shared,kernel --sample 512KiB

  - name: the limit is ahead for kernel memory and for workers in turn, and not for page cache
    interval: 1m
    input_series:
      - {series: 'livebytes_finding_time_to_limit_seconds{cgroup="/sockets", kind="cgroup_growth", site="kernel"}', values: 3600-60x30}
      - {series: 'livebytes_finding_time_to_limit_seconds{cgroup="/workers", pid="1", comm="worker", kind="growth"}', values: 3600x7 stale}
      - {series: 'livebytes_running{cgroup="/workers", pid="1", comm="worker"}', values: 1x7 0 stale}
      - {series: 'livebytes_finding_time_to_limit_seconds{cgroup="/workers", pid="2", comm="worker", kind="growth"}', values: _x9 3600x7 stale}
      - {series: 'livebytes_running{cgroup="/workers", pid="2", comm="worker"}', values: _x8 1x8 0 stale}
      - {series: 'livebytes_cgroup_charged_bytes{cgroup="/logs", part="cache"}', values: 0+33000000x30}
      - {series: 'livebytes_cgroup_reclaimable_bytes{cgroup="/logs"}', values: 0+33000000x30}
      - {series: 'livebytes_cgroup_limit_bytes{cgroup="/logs"}', values: 1e9x30}
      - {series: 'livebytes_cgroup_memory_usage_bytes{cgroup="/logs", pid="3", comm="logger"}', values: 0+33000000x30}
      - {series: 'livebytes_cgroup_memory_limit_bytes{cgroup="/logs", pid="3", comm="logger"}', values: 1e9x30}
      - {series: 'livebytes_rss_bytes{cgroup="/logs", pid="3", comm="logger"}', values: 1000000+4096x30}
      - {series: 'livebytes_running{cgroup="/logs", pid="3", comm="logger"}', values: 1x30}
      - {series: 'livebytes_finding_time_to_limit_seconds{cgroup="/far", kind="cgroup_growth", site="anonymous"}', values: 86400-60x30}
      - {series: 'livebytes_finding_time_to_limit_seconds{cgroup="/warm-up", kind="cgroup_growth", site="anonymous"}', values: 900x8 stale}
      - {series: 'livebytes_finding_time_to_limit_seconds{cgroup="/ended", pid="4", comm="job", kind="growth"}', values: 900x12 stale}
      - {series: 'livebytes_running{cgroup="/ended", pid="4", comm="job"}', values: 1x12 0 stale}
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="LivebytesMemoryLimitAhead", cgroup="/sockets"}', value: 1}
          - {labels: '{alertname="LivebytesMemoryLimitAhead", cgroup="/workers"}', value: 1}

  - name: a death fires at once, and for ten minutes of the hour that its counter stays
    interval: 1m
    input_series:
      - {series: 'livebytes_crashes_total{instance="n:9851", comm="api", pod="uid"}', values: 0x19 1x10 stale 1x28}
      - {series: 'livebytes_oom_kills_total{instance="n:9851", comm="job", unit="job.service"}', values: _x20 1x10 stale 1x28}
      - {series: 'kube_pod_info{uid="uid", namespace="shop", pod="cart-0"}', values: 1x60}
    alert_rule_test:
      - {alertname: LivebytesCrash, eval_time: 19m}
      - alertname: LivebytesCrash
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "n:9851", comm: api, pod: uid}
            exp_annotations:
              summary: api crashed
              workload: shop/cart-0
              next_step: >-
                See the stack: run livebytes report on the *-fatal_signal.db in the --dump-dir of n:9851.
                If it is in the allocator, run livebytes inspect --core on the core file
      - alertname: LivebytesOomKill
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "n:9851", comm: job, unit: job.service}
            exp_annotations:
              summary: job was killed for lack of memory
              workload: job.service
              next_step: "See what was largest and what grew: run livebytes report on the *-oom_kill.db in the --dump-dir of n:9851"
    promql_expr_test:
      - {expr: 'present_over_time(ALERTS[29m])', eval_time: 60m}

  - name: a counter that stays at 0, or starts again with the tracer, is no death
    interval: 1m
    input_series:
      - {series: 'livebytes_crashes_total{comm="healthy"}', values: _x25 0x15}
      - {series: 'livebytes_oom_kills_total{comm="healthy"}', values: _x25 0x15}
      - {series: 'livebytes_crashes_total{comm="long ago"}', values: 2x24 stale 0x14}
      - {series: 'livebytes_oom_kills_total{comm="long ago"}', values: 2x24 stale 0x14}
      - {series: 'livebytes_crashes_total{comm="again"}', values: _x25 1x15}
      - {series: 'livebytes_oom_kills_total{comm="again"}', values: 1x24 2x15}
    promql_expr_test:
      - expr: group by (alertname, comm) (present_over_time(ALERTS[25m]))
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="LivebytesCrash", comm="again"}', value: 1}
          - {labels: '{alertname="LivebytesOomKill", comm="again"}', value: 1}

  - name: a damaged heap is told of after its process has gone, and lost or refused blocks are not
    interval: 1m
    input_series:
      - {series: 'livebytes_finding{instance="n:9851", pid="7", comm="api", kind="double_free", site="close < main"}', values: 1 stale}
      - {series: 'livebytes_finding{pid="8", comm="loses", kind="unreachable"}', values: 1x20}
      - {series: 'livebytes_finding{pid="9", comm="asks", kind="failed_allocation"}', values: 1x20}
    alert_rule_test:
      - alertname: LivebytesHeapCorruption
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "n:9851", pid: "7", comm: api, kind: double_free}
            exp_annotations:
              summary: "api (pid 7) has damaged its heap: double_free"
              site: close < main
              workload: unknown
              next_step: Read where the block was made, freed and misused at http://n:9851/, or in that trace's report
    promql_expr_test:
      - expr: *fired
        eval_time: 20m
        exp_samples: [{labels: '{alertname="LivebytesHeapCorruption", comm="api", kind="double_free"}', value: 1}]

  - name: losses that go on are told of, and one burst is not
    interval: 1m
    input_series:
      - {series: 'livebytes_lost_total{instance="n:9851", kind="stacks"}', values: 0+5x40}
      - {series: 'livebytes_lost_total{instance="n:9851", kind="events"}', values: 0x4 900x35}
    alert_rule_test:
      - alertname: LivebytesLosingData
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: info, instance: "n:9851", kind: stacks}
            exp_annotations:
              summary: livebytes keeps losing stacks
              next_step: >-
                Read the remedy: curl -fH "Authorization: Bearer $TOKEN" "http://n:9851/snapshot.json" | jq .warnings
    promql_expr_test:
      - expr: *fired
        eval_time: 40m
        exp_samples: [{labels: '{alertname="LivebytesLosingData", kind="stacks"}', value: 1}]
