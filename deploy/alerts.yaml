# Prometheus alert rules. The Helm chart's PrometheusRule is made from this file.
#
# A finding can miss a few scrapes, and its site changes once the line is known. So the rules hold each for 5 minutes
# and drop its site, and neither starts a `for` again. They aggregate with `without`, which keeps the scrape's own
# labels, and never match on `pod` or `container`, which the Prometheus Operator renames.
# Commands in annotations hold only addresses and pids, as a target chooses its own names.
groups:
  - name: livebytes
    rules:
      - alert: LivebytesSteadyGrowth
        # A finding may have no rate, as when mappings pile up, so the slow are taken out rather than the fast picked.
        expr: |
          max without (kind, site) (max_over_time(livebytes_finding{kind="growth", pid!="", pid!="other"}[5m]))
          unless sum without (kind, site) (max_over_time(livebytes_finding_growth_bytes_per_second{kind="growth"}[5m])) * 600 < 2^20
          and last_over_time(livebytes_running[5m]) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.comm }} (pid {{ $labels.pid }}) keeps growing
            {{- range printf "max_over_time(sum(livebytes_finding_growth_bytes_per_second{instance=%q, pid=%q})[5m:])" $labels.instance $labels.pid | query -}}
            , by {{ . | value | humanize1024 }}B a second{{ end }}
          site: >-
            {{ range $index, $finding := printf "max by (site) (max_over_time(livebytes_finding{kind='growth', site!='', instance=%q, pid=%q}[5m]))" $labels.instance $labels.pid | query | sortByLabel "site" }}
            {{- if $index }}; {{ end }}{{ $finding | label "site" }}{{ else }}unknown{{ end }}
          # livebytes knows a pod by its UID, and kube-state-metrics has its name.
          workload: &workload >-
            {{ with printf "kube_pod_info{uid=%q, uid!=''}" (or $labels.exported_pod $labels.pod) | query }}
            {{- . | first | label "namespace" }}/{{ . | first | label "pod" }}
            {{- else }}{{ or $labels.unit $labels.cgroup "unknown" }}{{ end }}
          next_step: >-
            See what holds the memory:
            curl -fX POST -H "Authorization: Bearer $TOKEN" -o heap.db "http://{{ $labels.instance }}/capture/inspect?pid={{ $labels.pid }}" && livebytes report heap.db.
            Without captures, run there: livebytes inspect -p {{ $labels.pid }}

      - alert: LivebytesCgroupGrowth
        # The wait is longer than a process's, so that a leak which that rule tells of is not told twice.
        expr: |
          max without (kind, site) (
            max_over_time(livebytes_finding_growth_bytes_per_second{pid="", cgroup!="other", site!="anonymous"}[5m])
            or (
              max_over_time(livebytes_finding_growth_bytes_per_second{pid="", cgroup!="other", site="anonymous"}[5m])
              unless on (job, instance, cgroup) ALERTS{alertname="LivebytesSteadyGrowth", alertstate="firing"}
            )
          ) > 2^20 / 600
          unless on (job, instance, cgroup) max by (job, instance, cgroup) (last_over_time(livebytes_running[5m])) == 0
        for: 40m
        labels: {severity: warning}
        annotations:
          summary: "cgroup {{ $labels.cgroup }} keeps growing, by {{ $value | humanize1024 }}B a second"
          part: &part >-
            {{ range $index, $finding := printf "max by (site) (max_over_time(livebytes_finding{kind='cgroup_growth', instance=%q, cgroup=%q}[5m]))" $labels.instance $labels.cgroup | query | sortByLabel "site" }}
            {{- if $index }}; {{ end }}{{ $finding | label "site" }}{{ else }}unknown{{ end }}
          site: &cgroup_sites >-
            {{ range $index, $finding := printf "max by (site) (max_over_time(livebytes_finding{kind='growth', site!='', instance=%q, cgroup=%q}[5m]))" $labels.instance $labels.cgroup | query | sortByLabel "site" }}
            {{- if $index }}; {{ end }}{{ $finding | label "site" }}{{ else }}unknown{{ end }}
          workload: *workload
          # The process is the one that grows fastest, or else the largest. An exact trace would slow it too much.
          next_step: &cgroup_step >-
            {{ $where := printf "{instance=%q, cgroup=%q, pid!=''}" $labels.instance $labels.cgroup }}
            {{- range printf "topk(1, (livebytes_finding_growth_bytes_per_second%s or -1 / livebytes_rss_bytes%s) and on (pid) livebytes_running%s == 1)" $where $where $where | query -}}
            Record what it allocates:
            curl -fX POST -H "Authorization: Bearer $TOKEN" -o growth.db "http://{{ $labels.instance }}/capture/trace?pid={{ . | label "pid" }}&duration=30s&sample=512KiB" && livebytes report growth.db.
            Without captures, or for the kernel's memory, run there: livebytes trace -p {{ . | label "pid" }} --view heap,shared,kernel --sample 512KiB
            {{- else }}Read its findings at http://{{ $labels.instance }}/{{ end }}

      - alert: LivebytesMemoryLimitAhead
        # The estimate follows all that the cgroup cannot reclaim: shared and kernel memory count, and page cache does not.
        # There is one alert a cgroup, so workers that come and go share a `for`.
        expr: |
          min without (kind, site, pid, comm, rank) (
            min_over_time(livebytes_finding_time_to_limit_seconds{pid!="other", cgroup!="other"}[5m])
          ) < 4 * 3600
          unless on (job, instance, cgroup) max by (job, instance, cgroup) (last_over_time(livebytes_running[5m])) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "cgroup {{ $labels.cgroup }} reaches the memory limit that it runs under in {{ $value | humanizeDuration }}"
          part: *part
          site: *cgroup_sites
          workload: *workload
          next_step: *cgroup_step

      - alert: LivebytesOomKill
        # A process that dies before its first scrape has a counter that was never 0.
        expr: |
          increase(livebytes_oom_kills_total[10m]) > 0
          or (livebytes_oom_kills_total > 0 unless last_over_time(livebytes_oom_kills_total[10m] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.comm }} was killed for lack of memory"
          workload: *workload
          next_step: >-
            See what was largest and what grew: run livebytes report on the *-oom_kill.db in the --dump-dir of {{ $labels.instance }}

      - alert: LivebytesCrash
        expr: |
          increase(livebytes_crashes_total[10m]) > 0
          or (livebytes_crashes_total > 0 unless last_over_time(livebytes_crashes_total[10m] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.comm }} crashed"
          workload: *workload
          next_step: >-
            See the stack: run livebytes report on the *-fatal_signal.db in the --dump-dir of {{ $labels.instance }}.
            If it is in the allocator, run livebytes inspect --core on the core file

      - alert: LivebytesHeapCorruption
        # These findings come from `trace --check --listen`. The process often ends soon after, so it need not run.
        expr: |
          max without (site) (max_over_time(
            livebytes_finding{kind=~"heap_corruption|double_free|invalid_free|mismatched_free|write_after_free"}[10m]
          ))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.comm }} (pid {{ $labels.pid }}) has damaged its heap: {{ $labels.kind }}"
          site: >-
            {{ range $index, $finding := printf "max by (site) (max_over_time(livebytes_finding{kind=%q, site!='', instance=%q, pid=%q}[10m]))" $labels.kind $labels.instance $labels.pid | query | sortByLabel "site" }}
            {{- if $index }}; {{ end }}{{ $finding | label "site" }}{{ else }}unknown{{ end }}
          workload: *workload
          next_step: Read where the block was made, freed and misused at http://{{ $labels.instance }}/, or in that trace's report

      - alert: LivebytesLosingData
        # It waits for longer than it looks back, so one burst does not fire it.
        expr: increase(livebytes_lost_total[10m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "livebytes keeps losing {{ $labels.kind }}"
          next_step: >-
            Read the remedy: curl -fH "Authorization: Bearer $TOKEN" "http://{{ $labels.instance }}/snapshot.json" | jq .warnings
