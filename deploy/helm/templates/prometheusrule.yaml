{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "livebytes.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
