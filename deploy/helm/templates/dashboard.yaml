{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "livebytes.metadata" (list . .Values.dashboard.labels) | nindent 2 }}
data: {{- dict "livebytes.json" (.Files.Get "dashboard.json") | toYaml | nindent 2 }}
{{- end }}
