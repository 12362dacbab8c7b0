# Set the image and the settings, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

images:
  - name: ebbmine
    newName: registry.example.com/ebbmine
    newTag: 0.1.0

# Passwords go in a Secret called ebbmine, under the same kind of name: EBBMINE_SASL_PASSWORD.
configMapGenerator:
  - name: ebbmine
    literals:
      - EBBMINE_BROKER=kafka:9092
      - EBBMINE_TOPIC=transactions
      - EBBMINE_RULES=true
      - EBBMINE_SHARDS=4 # Fixed at the first start. For none, also take out merge.yaml.
      - EBBMINE_LOG_FORMAT=json
      - EBBMINE_METRICS_HOST=0.0.0.0
      - EBBMINE_METRICS_PORT=9400

resources: [ingest.yaml, miners.yaml, merge.yaml, dashboard.yaml]

patches:
  - path: patches/pod.yaml
    target: {kind: Deployment|StatefulSet}
  - path: patches/role.yaml
    target: {kind: Deployment|StatefulSet, name: ebbmine-(ingest|window|fading|merge)}
