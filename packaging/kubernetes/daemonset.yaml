# A dvsniff sensor on each node. Put the name under which you pushed the image in place of the capitals below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dvsniff
  labels: {app.kubernetes.io/name: dvsniff}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: dvsniff}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dvsniff}
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dvsniff
          image: IMAGE
          args:
            - --interface=any
            - --port=14979
            - --fail-on=never
            - --max-memory=512MiB
            - --ring-size=64MiB
            # This has no authentication. It gives counts and the daemons' names.
            - --metrics=[$(NODE_IP)]:9464
            - --metrics-daemons=100
            - --incidents=/var/lib/dvsniff/incidents
            - --incidents-size=512MiB
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: metrics, containerPort: 9464}
          # The metrics are served once the capture is running. If you bind them to loopback, add "host: 127.0.0.1".
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
            timeoutSeconds: 5
          # --max-memory, --ring-size, and 192Mi for what neither covers.
          resources:
            requests: {cpu: 100m, memory: 768Mi}
            limits: {memory: 768Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_RAW]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/dvsniff}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Past its limit the pod is evicted, so this leaves room above --incidents-size for the file being written.
        - {name: state, emptyDir: {sizeLimit: 1Gi}}
        - {name: tmp, emptyDir: {}}
