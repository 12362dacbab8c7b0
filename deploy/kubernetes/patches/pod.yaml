# What every workload has: the image, the settings, and no privileges.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # A Service called ebbmine would set EBBMINE_PORT.
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ebbmine
          image: ebbmine
          envFrom:
            - configMapRef: {name: ebbmine}
            - secretRef: {name: ebbmine, optional: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/ebbmine}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/ebbmine/tls, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: tls, secret: {secretName: ebbmine-tls, optional: true}}
