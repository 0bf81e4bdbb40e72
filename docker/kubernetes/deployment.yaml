apiVersion: apps/v1
kind: Deployment
metadata:
  name: shortpipe
spec:
  # A node is one key and one process. Two pods would displace each other.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: shortpipe}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shortpipe}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9743"}
    spec:
      automountServiceAccountToken: false
      # Or the Service would add variables of its own that start with SHORTPIPE_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shortpipe
          image: shortpipe
          args: [run, --watch]
          envFrom:
            - configMapRef: {name: shortpipe-environment}
          env:
            - {name: SHORTPIPE_HTTP, value: "0.0.0.0:9743"}
            - {name: SHORTPIPE_LOG_FORMAT, value: json}
          ports:
            - {name: lanes, containerPort: 7443}
            - {name: quic, containerPort: 7443, protocol: UDP}
            - {name: http, containerPort: 9743}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # A node uses one core, and a limit on it would stall every flow at once. The limit on memory
          # is twice the default `memory`, since the kernel's socket buffers count too.
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/shortpipe, readOnly: true}
      volumes:
        - name: settings
          projected:
            defaultMode: 0440
            sources:
              - configMap: {name: shortpipe-network}
              - secret: {name: shortpipe-key}
