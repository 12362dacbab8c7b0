# A replica for each shard. Each shard that a replica holds may take EBBMINE_MAX_MEMORY, 2GiB by
# default. A pod that comes back to its volume in time gets its own shard again.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ebbmine-window
spec:
  replicas: 4
  serviceName: ebbmine-window
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: ebbmine-window}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ebbmine-window}
    spec:
      containers:
        - name: ebbmine
          args: [run, --role, window]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ebbmine-fading
spec:
  replicas: 4
  serviceName: ebbmine-fading
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: ebbmine-fading}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ebbmine-fading}
    spec:
      containers:
        - name: ebbmine
          args: [run, --role, fading]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
