# Lets Helm 4 use the csimux on PATH as a post-renderer. See docs/kubernetes.md.
apiVersion: v1
name: csimux
version: 1.0.0
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: csimux
