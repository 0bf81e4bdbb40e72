# After edge.yaml: two edges of one site, on the two machines that have its label. Each node has its machine's
# name, and the Secret has a NAME.key for each. docs/sites.md has the steps.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shortpipe
spec:
  replicas: 2
  # One at a time. Their ports are the machine's, so no two pods get the same one.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    spec:
      containers:
        - name: shortpipe
          env:
            - name: SHORTPIPE_NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - {name: SHORTPIPE_KEY_FILE, value: /etc/shortpipe/$(SHORTPIPE_NODE).key}
