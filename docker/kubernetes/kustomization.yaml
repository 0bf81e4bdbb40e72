# One node. Put network.yaml and its key, as node.key, beside this file, name the node below, and run:
#   kubectl apply --server-side --kustomize .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, service.yaml]

# For a node with `ip` or `subnets`. If it may not open /dev/net/tun, add tun-from-plugin.yaml or
# tun-privileged.yaml to this list.
# patchesStrategicMerge: [edge.yaml]

images:
  - {name: shortpipe, newName: registry.example.net/shortpipe, newTag: 0.2.0}

configMapGenerator:
  - name: shortpipe-environment
    literals: [SHORTPIPE_NODE=virginia]
  - name: shortpipe-network
    files: [network.yaml]
secretGenerator:
  - name: shortpipe-key
    files: [node.key]

# With fixed names, a new network file reaches the running pod, which reloads it and keeps its flows.
generatorOptions: {disableNameSuffixHash: true}
