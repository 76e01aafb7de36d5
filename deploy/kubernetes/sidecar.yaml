# livebytes beside one application. Copy shareProcessNamespace, the volume and the second container into your own pod.
apiVersion: v1
kind: Pod
metadata:
  name: app
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9851"
    profiles.grafana.com/memory.scrape: "true"
    profiles.grafana.com/memory.port: "9851"
    profiles.grafana.com/memory.path: /debug/pprof/inferred
spec:
  shareProcessNamespace: true
  volumes:
    # For --dump-dir and --capture-dir, as the root is read-only.
    - name: livebytes-state
      emptyDir: {}
  containers:
    - name: app
      image: your-app
    - name: livebytes
      image: livebytes:0.1.0 # where you pushed the image of deploy/Containerfile
      args: [serve, --all, --listen, "0.0.0.0:9851"]
      ports:
        - {name: livebytes, containerPort: 9851}
      volumeMounts:
        - {name: livebytes-state, mountPath: /var/lib/livebytes}
      livenessProbe:
        httpGet: {path: /healthz, port: livebytes}
      # No readiness probe: the application should not lose its traffic for the tracer's sake.
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 512Mi}
      securityContext:
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
          # Add SYS_ADMIN before Linux 6.10, and on any kernel if the application's first thread ends before its others.
          # Add SYSLOG on nodes with NUMA balancing, to keep stacks whole.
          add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH]
