apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebbmine-dashboard
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ebbmine-dashboard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ebbmine-dashboard}
    spec:
      containers:
        - name: ebbmine
          # Add a --server-name for each other name that clients or an Ingress use.
          args: [dashboard, --host, 0.0.0.0, --server-name, ebbmine-dashboard]
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /api/status, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /api/status, port: http}
            initialDelaySeconds: 30
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
      volumes:
        - {name: state, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: ebbmine-dashboard
spec:
  selector: {app.kubernetes.io/name: ebbmine-dashboard}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# The dashboard has no sign-in, so only pods with this label may ask it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ebbmine-dashboard
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: ebbmine-dashboard}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ebbmine-client: "true"}
