{{- define "livebytes.selector" -}}
app.kubernetes.io/name: livebytes
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context, and an object's own labels. */}}
{{- define "livebytes.metadata" -}}
{{- $root := first . -}}
name: {{ ternary $root.Release.Name (print $root.Release.Name "-livebytes") (contains "livebytes" $root.Release.Name) }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- merge (dict) (last .) (include "livebytes.selector" $root | fromYaml) | toYaml | nindent 2 }}
{{- end }}
