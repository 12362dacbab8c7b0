# It joins the shards' results. A second replica would take one of the two miners.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ebbmine-merge
spec:
  replicas: 1
  serviceName: ebbmine-merge
  selector:
    matchLabels: {app.kubernetes.io/name: ebbmine-merge}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ebbmine-merge}
    spec:
      containers:
        - name: ebbmine
          args: [run, --role, merge]
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 4Gi}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
