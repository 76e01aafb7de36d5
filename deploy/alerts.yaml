# Prometheus alert rules. Each waits for longer than it looks back, so that a single step up fires none.
groups:
  - name: livebytes
    rules:
      # The resident view starts empty and fills as pages are replaced, so RSS must grow too.
      - alert: LivebytesSteadyGrowth
        expr: |
          delta(livebytes_live_bytes{view="resident", pid!="other"}[10m]) > 2^20
          and ignoring (view) delta(livebytes_rss_bytes[10m]) > 2^20
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.comm }} (pid {{ $labels.pid }}) keeps growing, by {{ $value | humanize1024 }}B in 10m"
          # The site of a verdict, which for a busy process rests on the inferred view. A first toucher is often innocent.
          site: >-
            {{ with printf "livebytes_finding{kind='growth', site!='', instance=%q, pid=%q}" $labels.instance $labels.pid | query }}
            {{- range $index, $finding := . }}{{ if $index }}; {{ end }}{{ $finding | label "site" }}{{ end }}
            {{- else }}unknown{{ end }}

      # Processes share their cgroup's figures, so only those that grow are named.
      - alert: LivebytesMemoryLimitAhead
        expr: |
          (livebytes_cgroup_memory_limit_bytes - livebytes_cgroup_memory_usage_bytes)
          / (deriv(livebytes_cgroup_memory_usage_bytes[10m]) > 0) < 4 * 3600
          and deriv(livebytes_rss_bytes[10m]) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.comm }} (pid {{ $labels.pid }}) reaches its memory limit in {{ $value | humanizeDuration }}"

      - alert: LivebytesLosingData
        expr: increase(livebytes_lost_total[10m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "livebytes keeps losing {{ $labels.kind }}; the warnings in /snapshot.json give the remedy"
