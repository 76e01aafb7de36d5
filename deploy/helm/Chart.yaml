apiVersion: v2
name: livebytes
description: The livebytes memory tracer on every node, with its alert rules and dashboard
version: 0.1.0
appVersion: 0.1.0
# For appArmorProfile. The suffix admits versions such as 1.30.2-gke.1.
kubeVersion: ">=1.30.0-0"
