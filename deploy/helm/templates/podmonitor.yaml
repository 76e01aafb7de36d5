{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "livebytes.metadata" (list . .Values.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "livebytes.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: livebytes
      interval: {{ .Values.podMonitor.interval }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
      {{- with .Values.token.secretName }}
      authorization:
        type: Bearer
        credentials: {name: {{ quote . }}, key: {{ quote $.Values.token.key }}}
      {{- end }}
{{- end }}
