# More replicas help up to the number of the source topic's partitions.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebbmine-ingest
spec:
  replicas: 1
  strategy: {type: Recreate} # Workers on different topics refuse to run side by side.
  selector:
    matchLabels: {app.kubernetes.io/name: ebbmine-ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ebbmine-ingest}
    spec:
      containers:
        - name: ebbmine
          args: [run, --role, ingest]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
      volumes:
        - {name: state, emptyDir: {}}
