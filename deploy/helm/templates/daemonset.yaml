{{- if and .Values.captures.enabled (not .Values.token.secretName) }}
{{- fail "captures.enabled needs token.secretName, as a capture slows the process that it names" }}
{{- end }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- /* Scrapers that go by annotations send no token, and beside a PodMonitor would scrape twice. */}}
{{- if not .Values.token.secretName }}
{{- $annotations = merge $annotations (dict
  "profiles.grafana.com/memory.scrape" "true"
  "profiles.grafana.com/memory.port" "9851"
  "profiles.grafana.com/memory.path" "/debug/pprof/inferred") }}
{{- if not .Values.podMonitor.enabled }}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9851") }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "livebytes.metadata" (list . dict) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "livebytes.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "livebytes.selector" . | nindent 8 }}
      annotations: {{- toYaml $annotations | nindent 8 }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      volumes:
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
        - name: state
          {{- with .Values.hostPath }}
          hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- with .Values.token.secretName }}
        - name: token
          secret:
            secretName: {{ quote . }}
            items:
              - {key: {{ quote $.Values.token.key }}, path: token}
        {{- end }}
      containers:
        - name: livebytes
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args:
            - serve
            - --all
            - --listen
            - 0.0.0.0:9851
            {{- if .Values.token.secretName }}
            - --token-file=/etc/livebytes/token
            {{- end }}
            {{- if .Values.captures.enabled }}
            - --capture-dir=/var/lib/livebytes
            - {{ print "--max-capture=" .Values.captures.maxDuration | quote }}
            {{- end }}
            {{- if .Values.dumps.enabled }}
            - --dump-dir=/var/lib/livebytes
            - --max-dumps={{ int .Values.dumps.max }}
            {{- end }}
            {{- range .Values.extraArgs }}
            {{- /* A number from a values file is a float, which would print as 1e+06. */}}
            - {{ ternary . (toJson .) (kindIs "string" .) | quote }}
            {{- end }}
          ports:
            - {name: livebytes, containerPort: 9851}
          volumeMounts:
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
            - {name: state, mountPath: /var/lib/livebytes}
            {{- if .Values.token.secretName }}
            - {name: token, mountPath: /etc/livebytes, readOnly: true}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: livebytes}
          readinessProbe:
            httpGet: {path: /readyz, port: livebytes}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: {{ toJson .Values.capabilities }}
            # The default profile lets a container read only processes under the same profile.
            appArmorProfile: {type: Unconfined}
