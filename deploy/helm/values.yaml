image:
  # Where you pushed the image of deploy/Containerfile.
  repository: livebytes
  # The chart's appVersion if empty.
  tag: ""
imagePullSecrets: []

# A Secret in the release's namespace with the bearer token. Without one, whoever reaches the port can read.
token:
  secretName: ""
  key: token

# POST /capture/trace and /capture/inspect. They need the token, and memory for a second livebytes.
captures:
  enabled: false
  maxDuration: 1m

# A recording and a profile at each crash, OOM kill and near limit.
dumps:
  enabled: false
  max: 10

# The node's folder for dumps and captures. If empty, they are in an emptyDir, which goes with the pod.
hostPath: ""

# More flags of `livebytes serve`, such as [--max-overhead, 1%].
extraArgs: []
# For the files that they name, such as a profile store's token.
extraVolumes: []
extraVolumeMounts: []

# SYS_ADMIN is for kernels before 6.10, and on any for processes whose first thread has ended.
# SYSLOG keeps stacks whole under NUMA balancing, and names the kernel's frames.
capabilities: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYS_ADMIN, SYSLOG]

resources:
  requests: {cpu: 50m, memory: 256Mi}
  limits: {memory: 1Gi}
nodeSelector: {kubernetes.io/os: linux}
tolerations:
  - operator: Exists
priorityClassName: ""
podAnnotations: {}

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects by.
podMonitor:
  enabled: false
  # At most a minute, which is how long an ended process is shown.
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
