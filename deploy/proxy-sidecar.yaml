# An application with the proxy beside it, for Kubernetes 1.29 or later. Build the image from the Dockerfile, and then:
#   kubectl create secret generic redis --from-literal=url=redis://:PASSWORD@cache:6379
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      # With this restart policy, it starts before the application and stops after it.
      initContainers:
        - name: redis-proxy
          image: registry.example.com/thumbup:0.2.0
          restartPolicy: Always
          args: [proxy, --metrics, "0.0.0.0:9198"]
          env:
            - name: THUMBUP_PROXY_URL
              valueFrom:
                secretKeyRef: {name: redis, key: url}
            - {name: THUMBUP_PROXY_LISTEN, value: "127.0.0.1:6380"}
          ports:
            - {name: proxy-metrics, containerPort: 9198}
          # Not /readyz, or an outage of Redis would keep the whole pod from starting or serving.
          startupProbe:
            httpGet: {path: /healthz, port: 9198}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: 9198}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            capabilities: {drop: [ALL]}
      containers:
        - name: app
          image: registry.example.com/app
          env:
            - {name: REDIS_HOST, value: 127.0.0.1}
            - {name: REDIS_PORT, value: "6380"}
