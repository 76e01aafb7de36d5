# livebytes on every node, for every process. Its namespace must allow the "privileged" Pod Security level.
# The chart in deploy/helm has the same pod, with a token, captures, dumps and monitoring as options.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: livebytes
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: livebytes}
  template:
    metadata:
      labels: {app.kubernetes.io/name: livebytes}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9851"
        profiles.grafana.com/memory.scrape: "true"
        profiles.grafana.com/memory.port: "9851"
        profiles.grafana.com/memory.path: /debug/pprof/inferred
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      volumes:
        # For --dump-dir and --capture-dir, as the root is read-only.
        - name: state
          emptyDir: {}
      containers:
        - name: livebytes
          image: livebytes:0.1.0 # where you pushed the image of deploy/Containerfile
          args: [serve, --all, --listen, "0.0.0.0:9851"]
          ports:
            - {name: livebytes, containerPort: 9851}
          volumeMounts:
            - {name: state, mountPath: /var/lib/livebytes}
          livenessProbe:
            httpGet: {path: /healthz, port: livebytes}
          readinessProbe:
            httpGet: {path: /readyz, port: livebytes}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # SYS_ADMIN is for kernels before 6.10, and on any for processes whose first thread has ended.
              # SYSLOG keeps stacks whole under NUMA balancing, and names the kernel's frames.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYS_ADMIN, SYSLOG]
            # The default profile lets a container read only processes under the same profile.
            appArmorProfile: {type: Unconfined}
